// The ops. Each is an identity, a map from one input to an accumulator, and a combine that is
// associative and commutative, so that a kernel may merge accumulators in any order.
// A last step, such as the mean's division by n, is left to the host.
#pragma once

// Signed overflow is undefined in C++, so 64-bit integers wrap by way of unsigned ones.
template <class T> __device__ T plus(T a, T b) { return a + b; }
template <class T> __device__ T times(T a, T b) { return a * b; }
__device__ inline long long plus(long long a, long long b) { return 0ull + a + b; }
__device__ inline long long times(long long a, long long b) { return 1ull * a * b; }

template <class T> struct Limits;
#define REDUCELAB_LIMITS(T, low, high)                 \
    template <> struct Limits<T> {                     \
        static __device__ T lowest() { return low; }   \
        static __device__ T highest() { return high; } \
    }
REDUCELAB_LIMITS(int, -0x7fffffff - 1, 0x7fffffff);
REDUCELAB_LIMITS(unsigned, 0, ~0u);
REDUCELAB_LIMITS(long long, -0x7fffffffffffffff - 1, 0x7fffffffffffffff);
REDUCELAB_LIMITS(unsigned long long, 0, ~0ull);
REDUCELAB_LIMITS(float, -highest(), __int_as_float(0x7f800000));  // the infinities
REDUCELAB_LIMITS(double, -highest(), Limits<float>::highest());

template <class T> struct Sum {
    static __device__ T identity() { return 0; }
    static __device__ T map(Element x, Index) { return T(x); }
    static __device__ T combine(T a, T b) { return plus(a, b); }
};

template <class T> struct Prod {
    static __device__ T identity() { return 1; }
    static __device__ T map(Element x, Index) { return T(x); }
    static __device__ T combine(T a, T b) { return times(a, b); }
};

// Only a NaN differs from itself. It wins, as it does in NumPy; fminf and fmaxf would drop it.
template <class T> struct Min {
    static __device__ T identity() { return Limits<T>::highest(); }
    static __device__ T map(Element x, Index) { return T(x); }
    static __device__ T combine(T a, T b) { return a < b || a != a ? a : b; }
};

template <class T> struct Max {
    static __device__ T identity() { return Limits<T>::lowest(); }
    static __device__ T map(Element x, Index) { return T(x); }
    static __device__ T combine(T a, T b) { return a > b || a != a ? a : b; }
};

template <class T> struct L1 : Sum<T> {
    static __device__ T map(Element x, Index) { return T(x) > 0 ? T(x) : times(T(x), T(-1)); }
};

template <class T> struct L2Square : Sum<T> {
    static __device__ T map(Element x, Index) { return times(T(x), T(x)); }
};

// The rest are tuple ops: their accumulators hold several values, which must move together.
// They are packed, so that copying one never moves padding that nothing has written.
#pragma pack(push, 4)

template <class T> struct Indexed { T value; Index index; };

// Arg<Max<T>> is argmax. "Keep the left one on a tie" would depend on the shape of the tree,
// so ties go to the smaller index.
template <class Extreme> struct Arg {
    using Acc = Indexed<decltype(Extreme::identity())>;
    static __device__ Acc identity() { return {Extreme::identity(), ~Index(0)}; }
    static __device__ Acc map(Element x, Index i) { return {Extreme::map(x, i), i}; }
    static __device__ Acc combine(Acc a, Acc b) {
        auto best = Extreme::combine(a.value, b.value);
        // | and &, since || and && may compile to branches, on which lanes would diverge.
        bool a_is_best = (a.value == best) | (a.value != a.value);
        bool b_is_best = (b.value == best) | (b.value != b.value);
        return {best, a_is_best & (!b_is_best | (a.index < b.index)) ? a.index : b.index};
    }
};

// m2 is the sum of squared distances from the mean, so the variance is m2 / count. The count is
// an integer because a float stops counting at 2^24. mean_low is what rounding took off the mean:
// without it, the gap between two means far from zero would have few digits left.
template <class T> struct Moments { Index count; T mean, m2, mean_low; };

// A 64-bit integer has more digits than a double.
template <class X> constexpr bool is_integer64 = false;
template <> inline constexpr bool is_integer64<long long> = true;
template <> inline constexpr bool is_integer64<unsigned long long> = true;

// x - origin. The top 53 bits of such an integer, and its other 11, each fit a double exactly.
template <class T, class X> __device__ T distance_from(T origin, X x) {
    if constexpr (is_integer64<X>) return (T(x & ~X(2047)) - origin) + T(int(x & 2047));
    else return T(x) - origin;
}

template <class T> struct Welford {
    using Acc = Moments<T>;
    static __device__ Acc identity() { return {0, 0, 0, 0}; }
    static __device__ Acc map(Element x, Index) {
        return {1, T(x), 0, is_integer64<Element> ? distance_from(T(x), x) : 0};
    }
    static __device__ Acc combine(Acc a, Acc b) {
        // The larger group's mean moves towards the smaller's, by at most half of the gap.
        Acc many = a, few = b;
        if (a.count < b.count) many = b, few = a;
        Index count = many.count + few.count;
        T share = T(few.count) / T(count ? count : 1);
        T weight = T(many.count) * share;  // 0 beside the identity, so it multiplies first
        // Halved, because the whole gap between two finite numbers can overflow.
        T half_gap = (few.mean / 2 - many.mean / 2) + (few.mean_low - many.mean_low) / 2;
        T step = many.mean_low + half_gap * (2 * share);
        T mean = many.mean + step;
        T m2 = many.m2 + (few.m2 + 4 * weight * half_gap * half_gap);
        return {count, mean, m2, step - (mean - many.mean)};
    }
};

template <class A, class B> struct Pair { A first; B second; };

// Two ops over one read of the input. Fused<A, Fused<B, C>> makes three.
template <class A, class B> struct Fused {
    using Acc = Pair<decltype(A::identity()), decltype(B::identity())>;
    static __device__ Acc identity() { return {A::identity(), B::identity()}; }
    static __device__ Acc map(Element x, Index i) { return {A::map(x, i), B::map(x, i)}; }
    static __device__ Acc combine(Acc a, Acc b) {
        return {A::combine(a.first, b.first), B::combine(a.second, b.second)};
    }
};

#pragma pack(pop)
