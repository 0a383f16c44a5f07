#pragma once

#include "tokenizer/text/code_table.h"
#include "tokenizer/text/text.h"

namespace bitmill {

// A seam is a place where a text can be cut so that the two sides, encoded alone, give the ids of
// the whole. The compiler proves which neighbouring characters make one. Windows end at seams, so
// nothing downstream carries state from one window to the next.
class Seams {
 public:
  explicit Seams(const Image& image);

  // The end of a part that begins at `begin` and is at least `size` units long: a seam, or the end
  // of the text.
  size_t end_of_part(Text text, size_t begin, size_t size) const {
    return text.size - begin <= size + size / 2 ? text.size : find(text, begin + size);
  }

  // The first seam at or after `from`, or the end of the text if there is none. `from` must not be
  // 0. A seam that is found stays a seam if more text is appended.
  size_t find(Text text, size_t from) const;

 private:
  struct Character {
    u32 code;
    u8 kind;  // its class
  };

  template <class Reader>
  size_t scan(Reader reader, size_t from) const;
  bool is_seam(Character left, Character right, Character following) const;

  std::span<const u8> may_follow_;  // by class: whether it leaves the character before it alone
  CodeTable classes_;
  const u8* allowed_;  // by left and right class
  const u64* joined_;  // by the low bytes of both characters: a token may span them
  bool exist_;
};

}  // namespace bitmill
