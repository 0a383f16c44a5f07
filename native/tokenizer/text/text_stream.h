#pragma once

#include "tokenizer/text/stop_finder.h"
#include "tokenizer/text/utf8_mender.h"

namespace bitmill {

// Turns a decoder's bytes, as they arrive, into text that is safe to show: whole characters, and no
// part of a stop string. A result is valid until the next call.
class TextStream {
 public:
  void add_stop(Bytes stop) { stops_.add(stop); }

  Bytes push(Bytes bytes) {
    if (std::exchange(is_flushed_, false)) stops_.restart();
    mended_.clear();
    mender_.push(bytes, mended_);
    return stops_.is_empty() ? mended_.view() : before_stop();
  }

  // Takes a prompt's bytes. They show only if they end in a character that later bytes complete.
  void skip(Bytes bytes) {
    constexpr size_t kLongestUnfinished = 3;
    mender_.push(bytes.last(std::min(bytes.size(), kLongestUnfinished)), mended_);
  }

  // Ends the text. The next push begins a new one, and until then `stopped` keeps its value.
  Bytes flush() {
    is_flushed_ = true;
    mended_.clear();
    mender_.flush(mended_);
    before_stop();
    stops_.flush(released_);
    return released_.view();
  }

  // Whether `push` would return any valid UTF-8 as it is, so that the caller may skip the call.
  bool is_transparent() const { return stops_.is_empty() && unfinished().empty(); }

  // The index of the stop string that ended the text.
  std::optional<size_t> stopped() const { return stops_.found(); }
  bool is_flushed() const { return is_flushed_; }

  // Pushing these to a new stream, in this order, gives it the state of one that has not stopped.
  Bytes held() const { return stops_.held(); }
  Bytes unfinished() const { return mender_.unfinished(); }

 private:
  Bytes before_stop() {
    released_.clear();
    stops_.push(mended_.view(), released_);
    return released_.view();
  }

  Utf8Mender mender_;
  StopFinder stops_;
  Buffer<u8> mended_, released_;
  bool is_flushed_ = false;
};

}  // namespace bitmill
