#pragma once

#include "core/image.h"
#include "tokenizer/window.h"

namespace bitmill {

// What becomes of matches (index 1) and of the gaps between them (index 0).
struct SplitBehavior {
  explicit SplitBehavior(const Image& image)
      : joins(image.data<u8>("joins", 4)), drops(image.data<u8>("drops", 2)) {}

  const u8* joins;  // by 2 * previous + current: whether the two make one piece
  const u8* drops;
};

// Divides one open piece, given its matches in order and counted from its start.
class Delimiter {
 public:
  Delimiter(SplitBehavior behavior, Window& window, size_t begin, size_t end)
      : behavior_(behavior), window_(window), base_(begin), done_(begin), end_(end) {}

  void match(size_t start, size_t stop) {
    if (base_ + start > done_) add(base_ + start, false);
    add(base_ + stop, true);
  }

  void finish() {
    if (done_ < end_) add(end_, false);
  }

 private:
  void add(size_t end, bool matched) {
    if (!behavior_.joins[2 * last_matched_ + matched]) window_.starts.set(done_);
    if (behavior_.drops[matched] && end > done_) window_.drop(done_, end);
    done_ = end;
    last_matched_ = matched;
  }

  SplitBehavior behavior_;
  Window& window_;
  size_t base_, done_, end_;
  bool last_matched_ = false;
};

}  // namespace bitmill
