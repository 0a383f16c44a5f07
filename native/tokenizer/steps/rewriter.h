#pragma once

#include "tokenizer/steps/step.h"

namespace bitmill {

// Reads a window's text from left to right, and writes the text that replaces it. If `Tracks` is
// true, it records for each byte written the position of the byte that it came from.
template <bool Tracks>
class Rewriter {
 public:
  template <class Write>
  [[gnu::flatten]] static void run(Workbench& bench, Write write) {
    Window &from = bench.window, &to = bench.spare;
    to.text.clear();
    to.start_whole();
    to.continued = from.continued;
    to.given_size = from.given_size;
    to.is_utf8 = true;
    to.is_ascii = false;
    to.origin = 0;
    Rewriter out(from, to);
    from.for_each_piece(
        [&](size_t begin, size_t end) {
          out.skip(begin);
          write(begin, end, out);
          out.keep(end);
          out.start_piece();
        },
        [&](const Settled& piece) {
          const size_t begin = out.size_;
          out.skip(piece.begin);
          out.keep(piece.end);
          to.settle(begin, out.size_, piece.id);
        });
    to.check_growth(out.size_);
    to.text.clear();
    to.text.advance(out.size_);
    if constexpr (Tracks) {
      out.places_[out.size_] = static_cast<u32>(from.text.size());
      for (u32& place : std::span(out.places_, out.size_ + 1)) place = from.sources[place];
    }
    std::swap(from, to);
    ++bench.counters[Counters::kRewrittenWindows];
  }

  // Calls `visit(position)` for each set bit before `end`, skipping those that have been read by
  // the time their turn comes.
  template <class Visit>
  void for_each_unread(const BitSet& candidates, size_t end, Visit visit) {
    const u64* const words = candidates.words();
    for (size_t base = at_ / 64 * 64; base < end; base += 64) {
      u64 bits = words[base / 64] & low_bits(end - base) & ~low_bits(std::max(at_, base) - base);
      while (bits) {
        const size_t position = base + std::countr_zero(bits);
        visit(position);
        bits = at_ > position + 1 ? bits & ~low_bits(at_ - base) : bits & (bits - 1);
      }
    }
  }

  size_t at() const { return at_; }
  Bytes written() const { return {text_, size_}; }

  void keep(size_t until) {
    if (at_ < origin_) [[unlikely]]
      to_.origin = size_ + std::min(until, origin_) - at_;
    copy({source_ + at_, until - at_});
    if constexpr (Tracks) note(until - at_, at_, 1);
    at_ = until;
  }

  void skip(size_t until) { at_ = until; }

  // Writes text that stems from what will be read next. It needs kSlack readable bytes after it.
  void put(Bytes text) {
    copy(text);
    if constexpr (Tracks) note(text.size(), at_, 0);
    if (at_ < origin_) [[unlikely]]
      to_.origin = size_;
  }

  // The same for text that stems from what was read last.
  void put_after(Bytes text) {
    copy(text);
    if constexpr (Tracks) note(text.size(), at_ - (at_ > 0), 0);
    if (at_ <= origin_ && origin_) to_.origin = size_;
  }

  // The places of the bytes written, for a step that has its own rule for them.
  std::span<u32> places() const { return {places_, size_}; }

  // Makes the text up to `until` count as the caller's first character.
  void widen_origin(size_t until) { origin_ = until; }

  // Takes back the last bytes of the piece being written.
  void retract(size_t count) {
    size_ -= count;
    to_.origin = std::min(to_.origin, size_);
  }

  void start_piece() { starts_[size_ / 64] |= u64{1} << size_ % 64; }

 private:
  Rewriter(const Window& from, Window& to)
      : source_(from.text.data()), origin_(from.origin), to_(to) {
    reserve(from.text.size() + from.text.size() / 2);
  }

  void copy(Bytes text) {
    if (size_ + text.size() > room_) [[unlikely]]
      reserve(text.size() + size_);
    if (text.size() <= 32) [[likely]] {
      std::memcpy(text_ + size_, text.data(), 32);
    } else {
      std::memcpy(text_ + size_, text.data(), text.size());
    }
    size_ += text.size();
  }

  // Records the sources `first`, `first + step`, ... for the last `count` bytes, in whole vectors.
  void note(size_t count, size_t first, u32 step) {
    u32* const to = places_ + size_ - count;
    for (size_t at = 0; at < count; at += 8) {
      for (u32 i = 0; i < 8; ++i) to[at + i] = static_cast<u32>(first + at * step) + i * step;
    }
  }

  void reserve(size_t more) {
    room_ = grow(to_, size_, more);
    if constexpr (Tracks) places_ = to_.sources.reuse(room_ + 1);
    text_ = to_.text.data();
    starts_ = to_.starts.words();
  }

  // Static, so that the rewriter itself can stay in registers. Returns the new room.
  [[gnu::noinline]] static size_t grow(Window& window, size_t size, size_t more) {
    window.check_growth(size);
    window.text.clear();
    window.text.advance(size);
    window.text.room(more);
    window.starts.extend(size + more);
    return size + more;
  }

  const u8* source_;
  size_t origin_, at_ = 0;
  Window& to_;
  u8* text_;
  u64* starts_;
  u32* places_ = nullptr;
  size_t size_ = 0, room_ = 0;
};

template <class Reference>
inline constexpr bool tracks = std::is_same_v<Reference, Rewriter<true>&>;

// Calls `write(begin, end, rewriter)` for each open piece. What that leaves unread is kept.
template <class Write>
void rewrite(Workbench& bench, Write write) {
  if (bench.tracks) [[unlikely]]
    return Rewriter<true>::run(bench, write);
  Rewriter<false>::run(bench, write);
}

}  // namespace bitmill
