// A `main` for a file that has none: it calls one function, with whatever reducelab hands it.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

struct __half;
struct __nv_bfloat16;

// Gives the types of the result and the parameters, and waits for the next call's arguments.
extern "C" int __cudaNextCall(const int *types, int count, uint64_t *values);

namespace reducelab_entry {

// A reference that can be written is passed as a pointer, and any other as its value.
template <class T>
struct Passed {
    using type = T;
    static T &get(uint64_t *word) { return *(T *)word; }
};
template <class T>
struct Passed<T &> {
    using type = T *;
    static T &get(uint64_t *word) { return **(T **)word; }
};
template <class T>
struct Passed<const T &> : Passed<T> {};

// A letter for the kind, as entry.py reads it, and above that the size and what wraps it.
template <class T>
constexpr int type_code() {
    using Pointee = std::remove_pointer_t<T>;
    using Bare = std::remove_cv_t<Pointee>;
    int wrapping = std::is_pointer_v<T> << 16 | std::is_const_v<Pointee> << 17;
    if constexpr (std::is_same_v<T, cudaStream_t>) return 's';
    else if constexpr (std::is_same_v<Bare, __half>) return 'f' | 2 << 8 | wrapping;
    else if constexpr (std::is_same_v<Bare, __nv_bfloat16>) return 'b' | 2 << 8 | wrapping;
    else if constexpr (std::is_floating_point_v<Bare>) return 'f' | sizeof(Bare) << 8 | wrapping;
    else if constexpr (std::is_integral_v<Bare>)
        return (std::is_signed_v<Bare> ? 'i' : 'u') | sizeof(Bare) << 8 | wrapping;
    else return '?';
}

template <class Result, class... Parameters, size_t... k>
void call(Result (*function)(Parameters...), uint64_t *values, std::index_sequence<k...>) {
    if constexpr (((type_code<typename Passed<Parameters>::type>() == '?') || ...)) return;
    else if constexpr (std::is_arithmetic_v<Result>)
        *(Result *)values = function(Passed<Parameters>::get(&values[k + 1])...);
    else function(Passed<Parameters>::get(&values[k + 1])...);
}

template <class Result, class... Parameters>
int serve(Result (*function)(Parameters...)) {
    const int types[] = {type_code<Result>(), type_code<typename Passed<Parameters>::type>()...};
    uint64_t values[1 + sizeof...(Parameters)];
    while (!__cudaNextCall(types, 1 + sizeof...(Parameters), values))
        call(function, values, std::index_sequence_for<Parameters...>());
    return 0;
}

}  // namespace reducelab_entry
