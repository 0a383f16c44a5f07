#include "training/word_counter.h"

namespace bitmill::training {

// A thread's own tally joins the total at this size, so that memory does not grow with the threads.
constexpr size_t kTallyBytes = size_t{2} << 20;

void WordCounter::add(std::span<const Part> parts) {
  const auto tally = tallies_.borrow_or_make();
  Window& window = tally->bench.window;
  for (const auto& [text, begin, end] : parts) {
    encoder_.splitter().for_each_window(text, begin, end, tally->bench, [&] {
      Bytes batch[WordCounts::kBatch];
      size_t count = 0;
      window.for_each_open_piece([&](size_t from, size_t to) {
        batch[count++] = window.slice(from, to);
        if (count == std::size(batch)) tally->words.add_each({batch, std::exchange(count, 0)});
      });
      tally->words.add_each({batch, count});
    });
  }
  tally->bench.trim();
  if (tally->words.bytes() > kTallyBytes) {
    const std::lock_guard lock(total_mutex_);
    total_.absorb(tally->words);
  }
}

WordCounts WordCounter::take_if_over(size_t most) {
  const std::lock_guard lock(total_mutex_);
  return total_.size() > most ? std::exchange(total_, WordCounts()) : WordCounts();
}

WordCounts WordCounter::finish() {
  std::vector<Pool<Tally>::Loan> idle;
  while (auto tally = tallies_.borrow()) {
    total_.absorb(tally->words);
    idle.push_back(std::move(tally));
  }
  return std::exchange(total_, WordCounts());
}

}  // namespace bitmill::training
