// Walks many trees a level at a time, so that the cache misses of their nodes overlap. An item is
// anything with a `node`. One that has reached a leaf stays there, so a step need not test for
// that.
#pragma once

#include "core/simd/simd.h"

BITMILL_KERNEL_BEGIN
namespace ways {

// Takes one step with each item, and returns how many there are then.
//
//   step(item, other)   moves the item down, and returns whether it forks
//   fork(item, other)   then returns the item for the right side, from what `step` left in `other`
//
// The steps store only to fixed places, and their outcomes wait in a bit mask. On some CPUs a store
// whose address depends on a node would hold up the loads of every later step.
template <class Item, class Step, class Fork>
[[gnu::always_inline]] inline size_t advance(Item* items, size_t count, Step step, Fork fork) {
  constexpr size_t kRun = 64;
  Item* next = items + count;
  for (Item *run = items, *const end = next; run < end; run += kRun) {
    const size_t size = std::min<size_t>(end - run, kRun);
    Item others[kRun];
    u64 forked = 0;
#pragma GCC unroll 4
    for (size_t at = size; at > 0; --at) forked = 2 * forked + step(run[at - 1], others[at - 1]);
    for (; forked; forked &= forked - 1) {
      const size_t at = std::countr_zero(forked);
      *next++ = fork(run[at], others[at]);
    }
    if (size < kRun) break;
  }
  return next - items;
}

// Whether about this many eighths of the items have reached a leaf, to judge by a sample.
template <class Reader, class Item>
[[gnu::always_inline]] inline bool have_ended(const Reader& nodes, const Item* items, size_t count,
                                              size_t eighths) {
  size_t ended = 0;
  for (size_t i = 0; i < 8; ++i) ended += nodes[items[i * count / 8].node].is_leaf();
  return ended >= eighths;
}

// Once most items have reached a leaf, calls `end(item, leaf)` for those, and removes them. So a
// deep tree costs the others few steps. Returns how many items remain.
template <class Reader, class Item, class End>
[[gnu::always_inline]] inline size_t retire(const Reader& nodes, Item* items, size_t count,
                                            End end) {
  if (!have_ended(nodes, items, count, 5)) return count;
  size_t kept = 0;
  for (const Item item : std::span(items, count)) {
    if (const auto split = nodes[item.node]; split.is_leaf()) {
      end(item, split.bound);
    } else {
      items[kept++] = item;
    }
  }
  return kept;
}

}  // namespace ways
BITMILL_KERNEL_END
