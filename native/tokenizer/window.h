#pragma once

#include <vector>

#include "core/bitset.h"
#include "core/errors.h"
#include "tokenizer/text/utf8.h"

namespace bitmill {

inline constexpr u32 kNoId = ~u32{0};

// A piece whose id is known before the model runs: an added token. Where several texts share a
// window, each is followed by a boundary, which is a NUL with the id kNoId.
struct Settled {
  bool is_boundary() const { return id == kNoId; }

  u32 begin, end;
  u32 id;
};

// A stretch of UTF-8, divided into pieces. Steps divide the open pieces further, or rewrite them.
//
//   text     H i ,   t h e r e < | e o t | >
//   starts   1 . 1 1 1 . . . . 1 . . . . . . 1    (the end has a bit too)
//   dropped  . . . 1 . . . . . . . . . . . . .
//   settled                    {9, 16, its id}
struct Window {
  static constexpr size_t kMaxBytes = size_t{1} << 31;

  // The steps may grow a text to kMaxGrowth times its size, plus kGrowthMargin bytes. Among real
  // models the worst is about 13 times, for U+FDFA under NFKC. growth.py has a copy of both
  // numbers.
  static constexpr size_t kMaxGrowth = 64, kGrowthMargin = size_t{1} << 16;

  Buffer<u8> text;
  BitSet starts;
  std::vector<Settled> settled;  // in order
  BitSet dropped;                // each byte of the pieces that a split has removed
  bool has_dropped = false;      // if not, `dropped` is stale
  bool is_utf8 = true;           // false only for a model that takes any bytes
  bool is_ascii = false;         // true only if it is known to be ASCII
  bool continued = false;        // the caller's text began in an earlier window
  size_t origin = 0;             // how many leading bytes stem from the caller's first character
  size_t given_size = 0;         // of the text before any step

  // If offsets are tracked: for each byte, the character of the original window that it stems from.
  Buffer<u32> sources;

  static void check_size(size_t bytes) {
    if (bytes > kMaxBytes) {
      throw_limit("the text runs for over 2 GiB with no place to cut it; encode it in parts");
    }
  }

  // Throws LimitError if a step's output of `bytes` is too large.
  void check_growth(size_t bytes) const {
    if (bytes > kMaxGrowth * given_size + kGrowthMargin) {
      throw_limit(
          "the model's normalizers would grow the text past the limit of 64 times its size plus "
          "65,536 bytes");
    }
    check_size(bytes);
  }

  // Makes the text one open piece.
  void start_whole() {
    settled.clear();
    start_at_settled();
  }

  // Makes an open piece of the text around each settled one.
  void start_at_settled() {
    check_size(text.size());
    has_dropped = false;
    starts.reset(text.size());
    starts.set(0);
    starts.set(text.size());
    for (const Settled& piece : settled) {
      starts.set(piece.begin);
      starts.set(piece.end);
    }
  }

  // Calls `open(begin, end)` or `done(settled)` for each piece that is not dropped. `open` may
  // divide its piece.
  template <class Open, class Done>
  void for_each_piece(Open open, Done done) {
    const size_t size = text.size(), known = settled.size();
    for (size_t begin = 0, end, next = 0; begin < size; begin = end) {
      if (next < known && settled[next].begin == begin) {
        end = settled[next].end;
        done(settled[next++]);
      } else {
        end = starts.next(begin + 1, size);
        if (!has_dropped || !dropped.test(begin)) open(begin, end);
      }
    }
    if (known && settled.size() > known) sort_settled(known);
  }

  template <class Open>
  void for_each_open_piece(Open open) {
    for_each_piece(open, [](const Settled&) {});
  }

  // Adds a settled piece. Call it only within for_each_piece, which sorts the settled pieces
  // afterwards.
  void settle(size_t begin, size_t end, u32 id) {
    starts.set(begin);
    starts.set(end);
    settled.push_back({static_cast<u32>(begin), static_cast<u32>(end), id});
  }

  // `dropped`, ready to be written to. What is dropped must be whole pieces.
  BitSet& dropping() {
    if (!std::exchange(has_dropped, true)) dropped.reset(text.size());
    return dropped;
  }

  void drop(size_t begin, size_t end) {
    starts.set(begin);
    starts.set(end);
    dropping().fill(begin, end, true);
  }

  Bytes slice(size_t begin, size_t end) const { return {text.data() + begin, end - begin}; }

  bool is_within_character(size_t at) const {
    return at < text.size() && utf8::is_continuation(text[at]);
  }

  void trim() {
    text.trim();
    starts.trim();
    dropped.trim();
    sources.trim();
    if (settled.capacity() > 1 << 16) settled = std::vector<Settled>();
  }

 private:
  // The steps inline all that they call. These are rare and large, so they stay out of line.
  [[gnu::noinline, noreturn]] static void throw_limit(const char* message) {
    throw LimitError(message);
  }

  // Merges the settled pieces from `known` on with those before them.
  [[gnu::noinline]] void sort_settled(size_t known) {
    std::ranges::inplace_merge(settled, settled.begin() + known, {}, &Settled::begin);
  }
};

}  // namespace bitmill
