// Walks many trees a level at a time, so that the cache misses of their nodes overlap.
#pragma once

#include "core/simd/simd.h"

BITMILL_KERNEL_BEGIN
namespace ways {

// What has become of an item in one step.
struct Stepped {
  bool has_ended;
  bool has_forked;
};

// Takes one step with each item, and returns how many there are then.
//
//   step(item, other)   moves the item down; if it forks, `other` takes the other side
//   fork(item, other)   is called for each that has forked, before `other` joins the items
//   end(item)           is called for each that has reached a leaf, and which then leaves the items
//
// The steps store only to fixed places, and their outcomes wait in bit masks. Where speculative
// loads are turned off, as in many virtual machines, a store whose address depends on a node would
// hold up every later step.
template <class Item, class Step, class Fork, class End>
[[gnu::always_inline]] inline size_t advance(Item* items, size_t count, Step step, Fork fork, End end) {
  constexpr size_t kRun = 64;
  for (size_t last = count, first; last; last = first) {
    first = last - std::min(last, kRun);
    Item others[kRun];
    u64 ended = 0, forked = 0;  // the last item has the lowest bit
    for (size_t at = first; at < last; ++at) {
      const Stepped stepped = step(items[at], others[at - first]);
      ended = 2 * ended + stepped.has_ended;
      forked = 2 * forked + stepped.has_forked;
    }
    for (; forked; forked &= forked - 1) {
      const size_t at = last - 1 - std::countr_zero(forked);
      fork(items[at], others[at - first]);
      items[count++] = others[at - first];
    }
    for (; ended; ended &= ended - 1) {
      Item& item = items[last - 1 - std::countr_zero(ended)];
      end(item);
      item = items[--count];
    }
  }
  return count;
}

}  // namespace ways
BITMILL_KERNEL_END
