#pragma once

#include <optional>
#include <vector>

#include "core/image.h"
#include "tokenizer/model/vocabulary.h"

namespace bitmill {

// A double-array trie from byte strings to values. A node's child for a byte is in the row (the
// node's base XOR that byte). No two nodes share a base, so the label alone shows whether a row is
// that child. A row has 5 or 9 bytes, without padding:
//
//   label   1 byte
//   base    2 or 4 bytes; 0 if the node has no children
//   value   2 or 4 bytes; 0 if no key ends here, else the key's value plus 1
class Trie {
 public:
  static constexpr u32 kNone = ~u32{0};

  struct Node {
    u32 base = 0;
    u32 value = kNone;
  };

  struct Match {
    size_t size = 0;
    u32 value = kNone;
  };

  struct Columns {
    std::vector<u8> labels;
    std::vector<u32> bases, values;
  };

  // Row 0 is the root. Of equal keys the last counts, and an empty key is ignored. Returns nullopt
  // if the trie would take more than `max_rows`.
  static std::optional<Columns> build(Entries keys, std::span<const u32> chosen,
                                      std::span<const u32> values, size_t max_rows);

  // Checks that each value is below `limit`.
  explicit Trie(const Image& image, size_t limit = kNone)
      : width_(image.scalar<u32>("width", 4)), mask_(width_ == 4 ? 0xFFFFFFFF : 0xFFFF) {
    const Bytes rows = image.array<u8>("rows");
    rows_ = rows.data();
    const size_t count = rows.size() / (1 + 2 * width_);
    // The last row is a spare, so that a narrow field can be read as a wide one.
    bool sound = (width_ == 2 || width_ == 4) && count % 256 == 1 && count > 1;
    for (size_t index = 0; sound && index + 1 < count; ++index) {
      const Node node = read(row(index));
      sound = node.base < count - 1 && node.value + 1 <= limit;
    }
    check_table(sound, "trie");
  }

  Node root() const { return read(rows_); }

  // Moves to a child, if there is one for `byte`.
  bool step(Node& node, u8 byte) const {
    const u8* const child = row(node.base ^ byte);
    if (!node.base || *child != byte) return false;
    node = read(child);
    return true;
  }

  // The node that `text` leads to, or a node without children or value if there is none.
  Node walk(Node node, Bytes text) const {
    for (const u8 byte : text) {
      if (!step(node, byte)) return {};
    }
    return node;
  }

  u32 find(Bytes key) const { return walk(root(), key).value; }

  // Calls `found(match)` for each key with which `text` begins, the shortest first.
  template <class Found>
  void prefixes(Node node, Bytes text, Found found) const {
    for (size_t at = 0; at < text.size() && step(node, text[at++]);) {
      if (node.value != kNone) found(Match{at, node.value});
    }
  }

  // The same for up to `Most` texts, none empty, side by side: their cache misses overlap, and no
  // branch depends on them. `found(i, match)` also gets the steps that end no key, as kNone.
  template <size_t Most, class Found>
  void prefixes_of_all(std::span<const Bytes> texts, Found found) const {
    struct Walker {
      const u8* next;
      size_t index;
    } walkers[Most];
    size_t count = 0;
    for (const u32 base = root().base; count < texts.size() && base; ++count) {
      walkers[count] = {row(base ^ texts[count][0]), count};
    }
    for (size_t size = 1; count; ++size) {
      size_t kept = 0;
      for (const auto [child, index] : std::span(walkers, count)) {
        const Bytes text = texts[index];
        const u32 arrived = -u32{*child == text[size - 1]};
        const bool goes_on = size < text.size();
        const Node node = read(child);
        found(index, Match{size, node.value | ~arrived});
        walkers[kept] = {row((node.base & arrived) ^ text[size - !goes_on]), index};
        prefetch(walkers[kept].next);
        kept += ((node.base & arrived) != 0) & goes_on;
      }
      count = kept;
    }
  }

  Match longest(Node node, Bytes text) const {
    Match best;
    for (size_t at = 0; at < text.size() && step(node, text[at++]);) {
      best.size = node.value != kNone ? at : best.size;
      best.value = node.value != kNone ? node.value : best.value;
    }
    return best;
  }

  Match longest(Bytes text) const { return longest(root(), text); }

 private:
  const u8* row(size_t index) const { return rows_ + index * (1 + 2 * width_); }
  Node read(const u8* row) const {
    return {load<u32>(row + 1) & mask_, (load<u32>(row + 1 + width_) & mask_) - 1};
  }

  const u8* rows_;
  u32 width_, mask_;
};

}  // namespace bitmill
