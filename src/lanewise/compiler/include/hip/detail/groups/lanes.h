// The groups within a wave: tiles, and the lanes that happen to be active.
#pragma once

#include <hip/detail/groups/blocks.h>

namespace cooperative_groups {

// Any lanes of one wave, ranked in lane order. Its masks have a bit for each rank.
class coalesced_group : public thread_group {
 public:
  __lanewise_device coalesced_group(unsigned long long lanes, unsigned meta_rank, unsigned meta_size)
      : coalesced_group(lanes, __popcll(lanes), __popcll(lanes & (__lanemask_eq() - 1)), meta_rank, meta_size) {}

  __lanewise_device unsigned meta_group_rank() const { return __meta_rank; }
  __lanewise_device unsigned meta_group_size() const { return __meta_size; }
  __lanewise_device void sync() const { __syncwarp(); }

  template <class T> __lanewise_device T shfl(__lanewise_maybe_unset T value, int rank) const {
    return __lanewise::read_lane(value, __fns64(__lanes(), 0, rank % size() + 1));
  }
  template <class T> __lanewise_device T shfl_up(__lanewise_maybe_unset T value, unsigned delta) const {
    return shfl(value, thread_rank() - (delta <= thread_rank() ? delta : 0));
  }
  template <class T> __lanewise_device T shfl_down(__lanewise_maybe_unset T value, unsigned delta) const {
    return shfl(value, thread_rank() + (delta < size() - thread_rank() ? delta : 0));
  }

  __lanewise_device int any(int predicate) const { return (__ballot(predicate) & __lanes()) != 0; }
  __lanewise_device int all(int predicate) const { return !any(!predicate); }
  __lanewise_device unsigned long long ballot(int predicate) const { return __by_rank(__ballot(predicate)); }
  template <class T> __lanewise_device unsigned long long match_any(T value) const { return __by_rank(__match_any(value)); }
  template <class T> __lanewise_device unsigned long long match_all(T value, int& all_same) const {
    all_same = all(shfl(value, 0) == value);
    return all_same ? ~0ull >> (64 - size()) : 0;
  }

 protected:
  __lanewise_device coalesced_group(unsigned long long lanes, unsigned size, unsigned rank, unsigned meta_rank, unsigned meta_size)
      : thread_group(__wave, size, rank, lanes), __meta_rank(meta_rank), __meta_size(meta_size) {}

 private:
  __lanewise_device unsigned long long __by_rank(unsigned long long chosen) const {
    unsigned long long ranks = 0, bit = 1;
    for (unsigned long long left = __lanes(); left; left &= left - 1, bit <<= 1)
      if (chosen & left & -left) ranks |= bit;
    return ranks;
  }

  unsigned __meta_rank, __meta_size;
};

typedef coalesced_group tiled_group;

template <unsigned threads, class Parent = void> class thread_block_tile;

// An aligned run of lanes, so its shuffles and votes need no search.
template <unsigned threads>
class thread_block_tile<threads, void> : public coalesced_group {
  static_assert(threads && !(threads & (threads - 1)), "A tile's size must be a power of two.");
#ifdef __HIP_DEVICE_COMPILE__
  static_assert(threads <= warpSize, "A tile cannot be larger than a wave.");
#endif

 public:
  __lanewise_device explicit thread_block_tile(const thread_group& parent)
      : coalesced_group(~0ull >> (64 - threads) << __first_lane(), threads, thread_rank(), parent.thread_rank() / threads,
                        (parent.size() + threads - 1) / threads) {}

  static __lanewise_device constexpr unsigned size() { return threads; }
  static __lanewise_device constexpr unsigned num_threads() { return threads; }
  static __lanewise_device unsigned thread_rank() { return __lane_id() % threads; }

  template <class T> __lanewise_device T shfl(__lanewise_maybe_unset T value, int rank) const {
    return __shfl(value, rank, threads);
  }
  template <class T> __lanewise_device T shfl_up(__lanewise_maybe_unset T value, unsigned delta) const {
    return __shfl_up(value, delta, threads);
  }
  template <class T> __lanewise_device T shfl_down(__lanewise_maybe_unset T value, unsigned delta) const {
    return __shfl_down(value, delta, threads);
  }
  template <class T> __lanewise_device T shfl_xor(__lanewise_maybe_unset T value, unsigned mask) const {
    return __shfl_xor(value, mask, threads);
  }
  __lanewise_device unsigned long long ballot(int predicate) const { return (__ballot(predicate) & __lanes()) >> __first_lane(); }

 private:
  static __lanewise_device unsigned __first_lane() { return __lane_id() - thread_rank(); }
};

template <unsigned threads, class Parent>
class thread_block_tile : public thread_block_tile<threads, void> {
 public:
  __lanewise_device explicit thread_block_tile(const Parent& parent) : thread_block_tile<threads, void>(parent) {}
};

template <unsigned threads>
__lanewise_device thread_block_tile<threads, thread_block> tiled_partition(const thread_block& parent) {
  return thread_block_tile<threads, thread_block>(parent);
}

template <unsigned threads, unsigned parent_threads, class Grandparent>
__lanewise_device thread_block_tile<threads, thread_block_tile<parent_threads, Grandparent>> tiled_partition(
    const thread_block_tile<parent_threads, Grandparent>& parent) {
  static_assert(threads <= parent_threads, "A tile cannot be larger than its parent.");
  return thread_block_tile<threads, thread_block_tile<parent_threads, Grandparent>>(parent);
}

// Stops the kernel unless `threads` is a power of two within a wave.
__lanewise_device coalesced_group tiled_partition(const thread_group& parent, unsigned threads) {
  if (__popc(threads) != 1 || threads > warpSize) __builtin_trap();
  unsigned place = __popcll(parent.__lanes() & (__lanemask_eq() - 1));
  unsigned long long from_first = parent.__lanes() & ~0ull << __fns64(parent.__lanes(), 0, place / threads * threads + 1);
  int past_last = __fns64(from_first, 0, threads + 1);
  return {past_last < 0 ? from_first : from_first & ((1ull << past_last) - 1), parent.thread_rank() / threads,
          (parent.size() + threads - 1) / threads};
}

__lanewise_device coalesced_group binary_partition(const coalesced_group& parent, bool predicate) {
  unsigned long long chosen = __ballot(predicate);
  return {parent.__lanes() & (predicate ? chosen : __activemask() & ~chosen), predicate, 2};
}

__lanewise_device coalesced_group coalesced_threads() { return {__activemask(), 0, 1}; }
__lanewise_device thread_group this_thread() { return coalesced_group(__lanemask_eq(), 0, 1); }

}  // namespace cooperative_groups
