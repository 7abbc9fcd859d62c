// Packets: the elements that one load brings. The widest load that a thread can make is 16 bytes.
#pragma once
#include "reduction.cuh"

#ifndef REDUCELAB_WIDTH
#define REDUCELAB_WIDTH (16 / sizeof(In))
#endif
#ifndef REDUCELAB_PER_THREAD
#define REDUCELAB_PER_THREAD 4
#define REDUCELAB_MOST_BLOCKS 8192  // the largest grid that will be launched
#endif
constexpr unsigned WIDTH = REDUCELAB_WIDTH;       // elements in a packet: 16 bytes' worth, or 1
constexpr unsigned LOADS = REDUCELAB_PER_THREAD;  // packets that a thread has in flight

// It stays packed until it is used, so that 16 one-byte elements take 4 registers and not 16.
template <unsigned N> struct alignas(16) Elements { uint4 bits; };
template <> struct Elements<1> { In bits; };
using Packet = Elements<WIDTH>;

// The address must be a multiple of the packet's size.
__device__ inline Packet load(const In* address) {
    return *reinterpret_cast<const Packet*>(address);
}

// Of n elements, those from `head` to `tail` fill whole 32-byte sectors, which packets can cover.
// Fewer than 32 are left at each end.
struct Span { Index head, tail; };
template <class T> __device__ Span whole_sectors(const T* start, Index n) {
    Index head = (0 - reinterpret_cast<unsigned long long>(start)) % 32 / sizeof(T);
    if (head > n) head = n;
    return {head, n - (n - head) % Index(32 / sizeof(T))};
}

__device__ inline In element(const Packet& packet, unsigned k) {
    In x;
    memcpy(&x, reinterpret_cast<const char*>(&packet) + k * sizeof(In), sizeof(In));
    return x;
}

// Elements FROM to FROM + N of a packet that starts at index `first`. A tree, unlike a chain, has
// steps that can overlap.
template <class O, unsigned FROM, unsigned N>
__device__ auto tree(const Packet& packet, Index first) {
    if constexpr (N == 1) return O::map(element(packet, FROM), first + FROM);
    else return O::combine(tree<O, FROM, N / 2>(packet, first),
                           tree<O, FROM + N / 2, N / 2>(packet, first));
}

// A packet's total under another op than Op.
template <class Other, unsigned N> __device__ auto fold(const Elements<N>& packet) {
    auto total = Other::map(element(packet, 0), 0);
    #pragma unroll
    for (unsigned k = 1; k < N; ++k)
        total = Other::combine(total, Other::map(element(packet, k), 0));
    return total;
}

// A packet's Min or Max. Words compare as their top bits do, so narrow integers need no unpacking:
// each is shifted to the top in turn, and only the winner is brought down.
template <class Extreme, unsigned N> __device__ auto extreme(const Elements<N>& packet) {
    using T = decltype(Extreme::identity());
    if constexpr (N >= 8 && T(0.5) == 0) {
        constexpr unsigned BITS = 128 / N;
        const unsigned words[] = {packet.bits.x, packet.bits.y, packet.bits.z, packet.bits.w};
        T best = words[0];
        #pragma unroll
        for (unsigned k = 1; k < N; ++k)
            best = Extreme::combine(best, T(words[k * BITS / 32] << k * BITS % 32));
        return best >> (32 - BITS);
    } else {
        return fold<Extreme>(packet);
    }
}

template <class O, unsigned N>
__device__ auto packet_total(const Elements<N>& packet, Index first) {
    using T = decltype(O::identity());
    // A 64-bit add costs two instructions, and a packet of narrow integers fits in 32 bits.
    constexpr bool sum64 =
        __is_base_of(O, Sum<long long>) || __is_base_of(O, Sum<unsigned long long>);
    constexpr bool min_or_max = __is_base_of(O, Min<T>) || __is_base_of(O, Max<T>);
    if constexpr (sum64 && N >= 8) return T(fold<Sum<int>>(packet));
    else if constexpr (min_or_max && N >= 8) return extreme<O>(packet);
    else return tree<O, 0, WIDTH>(packet, first);
}

// The total of the packets that a thread has loaded together. Packet k starts at index
// first + k * gap. An op has a Batch of its own where there is a cheaper way than combine().
template <class O, unsigned N, bool POWER_OF_TWO = (N * WIDTH > 1 && (N & (N - 1)) == 0)>
struct Batch {
    static __device__ auto total(const Packet* packets, Index first, Index gap) {
        auto batch = packet_total<O>(packets[0], first);
        #pragma unroll
        for (unsigned k = 1; k < N; ++k)
            batch = O::combine(batch, packet_total<O>(packets[k], first + k * gap));
        return batch;
    }
};

template <class A, class B, unsigned N> struct Batch<Fused<A, B>, N, true> {
    using Both = typename Fused<A, B>::Acc;
    static __device__ Both total(const Packet* packets, Index first, Index gap) {
        return {Batch<A, N>::total(packets, first, gap), Batch<B, N>::total(packets, first, gap)};
    }
};

// term(x) for elements FROM to FROM + N of a batch, added in a tree.
template <unsigned FROM, unsigned N, class Term>
__device__ auto sum_of(const Packet* packets, Term term) {
    if constexpr (N == 1) return term(element(packets[FROM / WIDTH], FROM % WIDTH));
    else return sum_of<FROM, N / 2>(packets, term) + sum_of<FROM + N / 2, N / 2>(packets, term);
}

// total + the dot product of two words of four bytes, in one instruction.
template <class Byte> __device__ int dot4(unsigned a, unsigned b, int total) {
    if constexpr (Byte(-1) < Byte(0))
        asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(total) : "r"(a), "r"(b));
    else asm("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(total) : "r"(a), "r"(b));
    return total;
}

// The batch is in registers, so it can have two passes: its mean, then the distances from that.
template <class T, unsigned N> struct Batch<Welford<T>, N, true> {
    static constexpr unsigned COUNT = N * WIDTH;
    template <class Term> static __device__ T sum(const Packet* packets, Term term) {
        return T(sum_of<0, COUNT>(packets, term));
    }
    static __device__ Moments<T> total(const Packet* packets, Index, Index) {
        constexpr T SHARE = T(1) / COUNT;
        if constexpr (sizeof(In) == 1 && WIDTH > 1) {  // bytes, four to an instruction: exact
            int plain = 0, squares = 0;
            #pragma unroll
            for (unsigned k = 0; k < COUNT / 4; ++k) {
                unsigned four;
                memcpy(&four, reinterpret_cast<const char*>(packets) + 4 * k, 4);
                plain = dot4<In>(four, 0x01010101, plain);
                squares = dot4<In>(four, four, squares);
            }
            return {COUNT, plain * SHARE, squares - plain * SHARE * plain, 0};
        } else if constexpr (sizeof(T) == 8 && sizeof(In) <= 2) {  // other narrow integers: exact
            T plain = sum(packets, [](auto x) { return int(x); });
            T squares = sum(packets, [](auto x) { return 1ll * int(x) * int(x); });
            return {COUNT, plain * SHARE, squares - plain * SHARE * plain, 0};
        } else {
            // A quarter of the batch finds the mean well enough, if T has digits to spare.
            constexpr unsigned SOME = sizeof(In) < sizeof(T) && COUNT >= 8 ? COUNT / 4 : COUNT;
            T mean = sum_of<0, SOME>(packets, [](auto x) { return T(x) * (T(1) / SOME); });
            auto distance = [mean](auto x) { return distance_from(mean, x); };
            T plain = 0, squares = 0;
            if constexpr (sizeof(In) < sizeof(T) || is_integer64<In>) {  // a chain saves registers
                #pragma unroll
                for (unsigned k = 0; k < COUNT; ++k) {
                    T each = distance(element(packets[k / WIDTH], k % WIDTH));
                    plain += each, squares += each * each;
                }
            } else {  // a tree rounds less
                plain = sum(packets, distance);
                squares = sum(packets, [&](auto x) { return distance(x) * distance(x); });
            }
            // The distances would add up to zero, had the mean been exact.
            T low = squares < Limits<T>::highest() ? plain * SHARE : 0;
            return {COUNT, mean, squares - low * COUNT * low, low};
        }
    }
};

// Four fractions can be multiplied before they need rescaling, and so can any four f16 values.
template <class T, unsigned N> struct Batch<ScaledProd<T>, N, true> {
    template <unsigned FROM, unsigned COUNT>
    static __device__ Scaled<T, int> product(const Packet* packets) {
        if constexpr (COUNT == 1) {
            T x = T(element(packets[FROM / WIDTH], FROM % WIDTH));
#ifdef REDUCELAB_F16
            return {x, 0};
#else
            return rescaled(x, 0);
#endif
        } else {
            auto a = product<FROM, COUNT / 2>(packets);
            auto b = product<FROM + COUNT / 2, COUNT / 2>(packets);
            if (COUNT == 4) return rescaled(a.fraction * b.fraction, a.exponent + b.exponent);
            return {a.fraction * b.fraction, a.exponent + b.exponent};
        }
    }
    static __device__ Scaled<T> total(const Packet* packets, Index, Index) {
        auto all = product<0, N * WIDTH>(packets);
        return {all.fraction, all.exponent};
    }
};

#ifdef REDUCELAB_LATER_PASS
struct InputOp : Op { static __device__ auto map(In x, Index) { return x; } };
#else
using InputOp = Op;
#endif

// One thread's running total.
template <class O = Op, bool WIDE = (WIDTH > 1)> struct Partial {
    Acc sofar = identity();

    // The packets meet each other first. Only the last combine has a count that varies, so
    // Welford's one division, which branches, comes after all the loads.
    template <unsigned N> __device__ void add(const Packet (&packets)[N], Index first, Index gap) {
        sofar = combine(sofar, Batch<InputOp, N>::total(packets, first, gap));
    }
    __device__ Acc total() const { return sofar; }
};

// Carrying an index beside each of 16 bytes costs more than loading them. So argmin and argmax
// compare values alone, keep the winning packet, and look inside it once, at the end.
template <class Extreme> struct Partial<Arg<Extreme>, true> {
    using O = Arg<Extreme>;
    typename O::Acc best = O::identity();  // its index is that of the winner's first element
    Packet winner = {};

    template <unsigned N> __device__ void add(const Packet (&packets)[N], Index first, Index gap) {
        #pragma unroll
        for (unsigned k = 0; k < N; ++k, first += gap) {
            best = O::combine(best, {extreme<Extreme>(packets[k]), first});
            if (best.index == first) winner = packets[k];
        }
    }
    __device__ typename O::Acc total() const {
        unsigned place = 0;
        #pragma unroll
        for (unsigned k = WIDTH; k-- > 0;) {
            auto value = Extreme::map(element(winner, k), 0);
            if (value == best.value || value != value) place = k;
        }
        bool empty = best.index == O::identity().index;
        return {best.value, empty ? best.index : best.index + place};
    }
};
