#pragma once

#include "core/buffer.h"
#include "tokenizer/text/utf8.h"
#include "tokenizer/trie/trie.h"

namespace bitmill {

// The entries that begin at each of some characters, which may be of several words.
class Lattice {
 public:
  static constexpr size_t kCapacity = 256;

  Lattice(Trie entries, size_t longest_entry) : entries_(entries), longest_entry_(longest_entry) {}

  size_t size() const { return size_; }
  void clear() { size_ = 0; }

  // Adds the characters of `text` from `at` on, as many as fit, and returns where it stopped.
  size_t add(Bytes text, size_t at) {
    size_t size = size_;
    for (; at < text.size() && size < kCapacity; ++at) {
      rests_[size] = text.subspan(at, std::min(text.size() - at, longest_entry_));
      size += !utf8::is_continuation(text[at]);
    }
    size_ = size;
    return at;
  }

  // Finds the entries that begin at each character. Calls `met(id)` for each entry, and `met(0)`
  // for each trie step that ends none.
  template <class Met>
  void search(Met met) {
    size_t most = 2;
    for (size_t i = 0; i < size_; ++i) most += rests_[i].size();
    std::fill_n(firsts_, size_, 0);
    Edge* const edges = edges_.reuse(most);
    u32 used = 1;
    Trie(entries_).prefixes_of_all<kCapacity>({rests_, size_}, [&](size_t i, Trie::Match match) {
      const u32 is_entry = -u32{match.value != Trie::kNone};
      edges[used] = {match.value, static_cast<u32>(match.size), firsts_[i]};
      firsts_[i] ^= (firsts_[i] ^ used) & is_entry;
      used -= is_entry;
      met(match.value & is_entry);
    });
  }

  const u8* character(size_t index) const { return rests_[index].data(); }

  // Calls `visit(id, size)` for each entry of one character, the longest first.
  template <class Visit>
  void for_each_entry(size_t index, Visit visit) const {
    for (u32 edge = firsts_[index]; edge; edge = edges_[edge].next) {
      visit(edges_[edge].id, edges_[edge].size);
    }
  }

 private:
  struct Edge {
    u32 id, size, next;  // edge 0 ends a list
  };

  Trie entries_;
  size_t longest_entry_, size_ = 0;
  union {                     // a union, so that the spans are not initialized
    Bytes rests_[kCapacity];  // as much of the text as an entry could take
  };
  u32 firsts_[kCapacity];
  Buffer<Edge> edges_;
};

}  // namespace bitmill
