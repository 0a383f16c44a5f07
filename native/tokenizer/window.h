#pragma once

#include <vector>

#include "core/bitset.h"
#include "core/errors.h"

namespace bitmill {

inline constexpr u32 kNoId = ~u32{0};

// A piece that is done with: an added token, or text that a split has removed.
struct Settled {
  u32 begin, end;
  u32 id;  // kNoId if removed
};

// A stretch of UTF-8, divided into pieces. Steps divide the open pieces further, or rewrite them.
//
//   text     H i ,   t h e r e < | e o t | >
//   starts   1 . 1 1 . . . . . 1 . . . . . . 1    (the end is marked too)
//   settled                    {9, 16, its id}
struct Window {
  static constexpr size_t kMaxBytes = size_t{1} << 31;

  Buffer<u8> text;
  BitSet starts;
  std::vector<Settled> settled;  // in order

  static void check_size(size_t bytes) {
    if (bytes > kMaxBytes) {
      throw LimitError("the text runs for over 2 GiB with no place to cut it; encode it in parts");
    }
  }

  // Makes the text one open piece.
  void start_whole() {
    check_size(text.size());
    settled.clear();
    starts.reset(text.size());
    starts.set(0);
    starts.set(text.size());
  }

  // Calls `open(begin, end)` or `done(settled)` for each piece. `open` may divide its piece.
  template <class Open, class Done>
  void for_each_piece(Open open, Done done) {
    const size_t size = text.size(), known = settled.size();
    for (size_t begin = 0, end, next = 0; begin < size; begin = end) {
      if (next < known && settled[next].begin == begin) {
        end = settled[next].end;
        done(settled[next++]);
      } else {
        end = starts.next(begin + 1, size);
        open(begin, end);
      }
    }
    if (known && settled.size() > known) {
      std::ranges::inplace_merge(settled, settled.begin() + known, {}, &Settled::begin);
    }
  }

  template <class Open>
  void for_each_open_piece(Open open) {
    for_each_piece(open, [](const Settled&) {});
  }

  // Only from within for_each_piece, which puts the settled pieces back in order.
  void settle(size_t begin, size_t end, u32 id) {
    starts.set(begin);
    starts.set(end);
    settled.push_back({static_cast<u32>(begin), static_cast<u32>(end), id});
  }

  // Replaces each open piece by what `write(begin, end, to)` appends to `to`.
  template <class Write>
  void rewrite(Window& spare, Write write) {
    spare.text.clear();
    spare.start_whole();
    const auto end_piece = [&] {
      check_size(spare.text.size());
      spare.starts.extend(spare.text.size());
      spare.starts.set(spare.text.size());
    };
    for_each_piece(
        [&](size_t begin, size_t end) {
          write(begin, end, spare.text);
          end_piece();
        },
        [&](const Settled& piece) {
          const size_t begin = spare.text.size();
          spare.text.append(slice(piece.begin, piece.end));
          end_piece();
          spare.settle(begin, spare.text.size(), piece.id);
        });
    std::swap(*this, spare);
  }

  Bytes slice(size_t begin, size_t end) const { return {text.data() + begin, end - begin}; }

  void trim() {
    text.trim();
    starts.trim();
    if (settled.capacity() > 1 << 16) settled = std::vector<Settled>();
  }
};

}  // namespace bitmill
