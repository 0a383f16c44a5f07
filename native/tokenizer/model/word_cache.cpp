#include "tokenizer/model/word_cache.h"

namespace bitmill {

void WordCache::replace(Table& table) {
  const u64 process = process_id();
  if (holder_.exchange(process) == process) return;
  const struct Unlock {
    std::atomic<u64>& holder;
    ~Unlock() { holder = 0; }
  } unlock{holder_};

  if (is_spent(newest_)) {
    Table next = std::make_shared<WordTable>(bytes_for_each_worker_ * workers_, seeds_);
    next->inherit(*newest_);
    newest_ = std::move(next);
  }
  table = newest_;
}

}  // namespace bitmill
