// Describes a kernel's parameters in records of numbers. probe.py reads them back from the PTX.
#pragma once

struct __half;
struct __nv_bfloat16;

namespace reducelab_probe {

enum Kind : unsigned char { other, boolean, signed_integer, unsigned_integer, real, brain_float };

template <class T> struct Type;
template <class T, class = void> struct Size { enum : unsigned { size = 1, complete = 0 }; };
template <class T> struct Size<T, decltype(void(sizeof(T)))> {
  enum : unsigned { size = sizeof(T), complete = 1 };
};
template <class T, bool = __is_enum(T)> struct Unknown : Size<T> { enum { kind = other }; };
template <class T> struct Unknown<T, true> : Type<__underlying_type(T)> {};
template <class T> struct Type : Unknown<T> {};
template <> struct Type<void> { enum { kind = other, size = 1, complete = 0 }; };

#define REDUCELAB_TYPE(T, KIND, SIZE) \
  template <> struct Type<T> { enum { kind = KIND, size = SIZE, complete = 1 }; };
#define REDUCELAB_INTEGER(T)                          \
  REDUCELAB_TYPE(signed T, signed_integer, sizeof(T)) \
  REDUCELAB_TYPE(unsigned T, unsigned_integer, sizeof(T))
REDUCELAB_INTEGER(char)
REDUCELAB_INTEGER(short)
REDUCELAB_INTEGER(int)
REDUCELAB_INTEGER(long)
REDUCELAB_INTEGER(long long)
REDUCELAB_TYPE(char, (char(-1) < 0 ? signed_integer : unsigned_integer), 1)
REDUCELAB_TYPE(bool, boolean, 1)
REDUCELAB_TYPE(float, real, 4)
REDUCELAB_TYPE(double, real, 8)
REDUCELAB_TYPE(__half, real, 2)
REDUCELAB_TYPE(__nv_bfloat16, brain_float, 2)
#undef REDUCELAB_INTEGER
#undef REDUCELAB_TYPE

// Takes the stars, the qualifiers and any array's length off a type.
template <class T, int DEPTH = 0, bool CONST = false, unsigned COUNT = 1> struct Peeled {
  using Core = T;
  enum : unsigned { depth = DEPTH, is_const = CONST, count = COUNT };
};
#define REDUCELAB_PEEL(FORM, ...) \
  template <class T, int D, bool C, unsigned N> struct Peeled<FORM, D, C, N> : Peeled<__VA_ARGS__> {};
REDUCELAB_PEEL(T*, T, D + 1, false, N)
REDUCELAB_PEEL(T* __restrict__, T, D + 1, false, N)
REDUCELAB_PEEL(T&, T, D + 1, false, N)
REDUCELAB_PEEL(const T, T, D, true, N)
REDUCELAB_PEEL(volatile T, T, D, C, N)
REDUCELAB_PEEL(const volatile T, T, D, true, N)
#undef REDUCELAB_PEEL
#define REDUCELAB_PEEL(QUALIFIERS, IS_CONST)                        \
  template <class T, int D, bool C, unsigned N, decltype(sizeof(0)) L> \
  struct Peeled<QUALIFIERS T[L], D, C, N> : Peeled<T, D, C || IS_CONST, D ? N : N * L> {};
REDUCELAB_PEEL(, false)
REDUCELAB_PEEL(const, true)
REDUCELAB_PEEL(volatile, false)
REDUCELAB_PEEL(const volatile, true)
#undef REDUCELAB_PEEL

// A struct's record is followed by those of its fields. Each list ends with a record of kind 255.
struct Record { unsigned char kind, depth, is_const, is_struct; unsigned size, offset, count; char name[32]; };
template <int N> struct Records { Record records[N]; };

template <int N> struct Writer {
  Records<N> written = {};
  int used = 0;
  __host__ __device__ constexpr void add(Record record, const char* name = "") {
    for (int i = 0; i < 32 && name[i]; ++i) record.name[i] = name[i];
    if (used < N) written.records[used] = record;
    ++used;
  }
};

// Describes the field NAME of the struct _S, if it has one. This is expanded after the user's code,
// so its names are reserved ones, which no macro of theirs can have taken.
#define REDUCELAB_PROBE_FIELD(NUMBER, NAME)                                                            \
  struct _Field##NUMBER {                                                                        \
    template <class _D, int _Level, class _S, class _W, class _M = decltype(&_S::NAME)>          \
    static __host__ __device__ constexpr void _add(_W& _writer, int) {                           \
      if constexpr (_Member<_M>::_is_field)                                                      \
        _D::template _add<typename _Member<_M>::_Type, _Level>(_writer, #NAME,                   \
                                                               REDUCELAB_PROBE_OFFSET(_S, NAME));      \
    }                                                                                            \
    template <class _D, int _Level, class _S, class _W>                                          \
    static __host__ __device__ constexpr void _add(_W&, long) {}                                 \
  };
#ifdef __CUDACC_RTC__
#define REDUCELAB_PROBE_OFFSET(S, NAME) (unsigned long long)__INTADDR__(&((S*)0)->NAME)
#else
#define REDUCELAB_PROBE_OFFSET(S, NAME) __builtin_offsetof(S, NAME)
#endif
// Only a function's type ignores `const`.
template <class T> struct Const { enum { value = 0 }; };
template <class T> struct Const<const T> { enum { value = 1 }; };
template <class T> struct _Member { enum { _is_field = 0 }; };
template <class T, class S> struct _Member<T S::*> {
  using _Type = T;
  enum { _is_field = Const<const T>::value };
};

template <class... Fields> struct _Describer {
  template <class T, int LEVEL, class W>
  static __host__ __device__ constexpr void _add(W& writer, const char* name, unsigned offset) {
    using P = Peeled<T>;
    using S = typename P::Core;
    // A field's pointee is not opened, since it may be the struct itself.
    constexpr bool opened = int(Type<S>::kind) == int(other) && Type<S>::complete &&
                            (LEVEL == 0 || !P::depth) && LEVEL < 3;
    constexpr bool is_const = P::is_const && P::depth;
    writer.add({Type<S>::kind, P::depth, is_const, opened, Type<S>::size, offset, P::count}, name);
    if constexpr (opened) {
      (Fields::template _add<_Describer, LEVEL + 1, S>(writer, 0), ...);
      writer.add({255});
    }
  }
  template <int N, class... P> static __host__ __device__ constexpr Writer<N> write() {
    Writer<N> writer;
    (_add<P, 0>(writer, "", 0), ...);
    writer.add({255});
    return writer;
  }
  template <class... P> static __host__ __device__ constexpr auto _describe(void (*)(P...)) {
    return write<write<1, P...>().used, P...>().written;
  }
};

// Gives a number the value of a register that nothing writes: see markers.py.
#ifdef __CUDACC_RTC__
#define REDUCELAB_CALLERS_LINE __device__ __forceinline__
#else
#define REDUCELAB_CALLERS_LINE __device__ inline __attribute__((always_inline, nodebug))
#endif
template <class T> REDUCELAB_CALLERS_LINE void unset(T&) {}
#define REDUCELAB_UNSET(T, BITS, CONSTRAINT)                                           \
  template <> REDUCELAB_CALLERS_LINE void unset(T& variable) {                         \
    asm("{.reg .b" #BITS " unset; mov.b" #BITS " %0, unset;}" : CONSTRAINT(variable)); \
  }
REDUCELAB_UNSET(short, 16, "=h")
REDUCELAB_UNSET(unsigned short, 16, "=h")
REDUCELAB_UNSET(int, 32, "=r")
REDUCELAB_UNSET(unsigned, 32, "=r")
REDUCELAB_UNSET(long long, 64, "=l")
REDUCELAB_UNSET(unsigned long long, 64, "=l")
#if __SIZEOF_LONG__ == 8 || defined(__LP64__)
REDUCELAB_UNSET(long, 64, "=l")
REDUCELAB_UNSET(unsigned long, 64, "=l")
#endif
REDUCELAB_UNSET(float, 32, "=f")
REDUCELAB_UNSET(double, 64, "=d")
#undef REDUCELAB_UNSET
// No register is as narrow as these.
#define REDUCELAB_UNSET(T)                                     \
  template <> REDUCELAB_CALLERS_LINE void unset(T& variable) { \
    short wide;                                                \
    unset(wide);                                               \
    variable = wide;                                           \
  }
REDUCELAB_UNSET(bool)
REDUCELAB_UNSET(char)
REDUCELAB_UNSET(signed char)
REDUCELAB_UNSET(unsigned char)
#undef REDUCELAB_UNSET
#undef REDUCELAB_CALLERS_LINE

}  // namespace reducelab_probe
