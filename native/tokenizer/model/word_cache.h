#pragma once

#include <memory>

#include "tokenizer/model/word_table.h"

namespace bitmill {

// The words that any of a tokenizer's threads has met, so that each is encoded once. They are kept
// in a table, and when that is full, a new one takes over the words that are still in use.
//
// Each worker holds a reference to a table, which is freed when the last worker leaves it. No
// worker ever waits: while one builds the new table, the others go on with the old.
class WordCache {
 public:
  using Table = std::shared_ptr<WordTable>;

  WordCache(size_t bytes_for_each_worker, WordTable::Seeds seeds)
      : bytes_for_each_worker_(std::min(bytes_for_each_worker, WordTable::kMaxBytes)),
        seeds_(seeds) {}

  // The table that a new worker starts with.
  Table join() {
    ++workers_;
    return blank_;
  }

  // Moves a worker on to the newest table, if it needs to.
  void refresh(Table& table) {
    if (is_spent(table)) [[unlikely]]
      replace(table);
  }

 private:
  bool is_spent(const Table& table) const { return table == blank_ || table->is_full(); }
  void replace(Table& table);

  const size_t bytes_for_each_worker_;
  const WordTable::Seeds seeds_;
  const Table blank_ = std::make_shared<WordTable>(0, WordTable::Seeds{});
  std::atomic<size_t> workers_{0};
  // The lock on `newest_` is the id of the process that holds it, or 0. The child of a fork can
  // thus take a lock that some thread of its parent held.
  std::atomic<u64> holder_{0};
  Table newest_ = blank_;
};

}  // namespace bitmill
