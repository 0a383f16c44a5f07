#pragma once

#include "tokenizer/text/code_table.h"
#include "tokenizer/text/utf8.h"

namespace bitmill {

// Finds extended grapheme clusters, except that the regional indicators of flags are not paired. No
// caller here could observe the difference.
class Graphemes {
 public:
  explicit Graphemes(const Image& image)
      : classes_(image.section("classes")), joins_(image.data<u8>("joins", kKinds * kKinds)) {}

  // Whether one cluster holds the characters on both sides of `at`, in a text that starts at
  // `begin`.
  bool joined(const u8* text, size_t begin, size_t at) const {
    const u8 right = classes_[utf8::code_at(text, at)];
    const u8 left = classes_[utf8::read_back(text, at)];
    switch (joins_[left % kKinds * kKinds + right % kKinds]) {
      case kAlways:
        return true;
      case kAfterPictograph:
        at = utf8::skip_back(text, at, begin, [&](u32 code) { return classes_[code] & kExtends; });
        return at > begin && classes_[utf8::code_before(text, at)] & kPictograph;
      case kAfterLinker: {
        bool linked = left & kLinks;
        at = utf8::skip_back(text, at, begin, [&](u32 code) {
          linked |= (classes_[code] & kLinks) != 0;
          return classes_[code] & kInConjunct;
        });
        return linked && left & kInConjunct && at > begin &&
               classes_[utf8::code_before(text, at)] % kKinds == right % kKinds;
      }
      default:
        return false;
    }
  }

 private:
  // A character's class byte:
  //
  //   bit 7    6             5             4          3 to 0
  //   kLinks   kInConjunct   kPictograph   kExtends   its kind, which indexes `joins_`
  static constexpr size_t kKinds = 16;
  enum Flag : u8 { kExtends = 0x10, kPictograph = 0x20, kInConjunct = 0x40, kLinks = 0x80 };
  enum Join : u8 { kNever, kAlways, kAfterPictograph, kAfterLinker };

  CodeTable classes_;
  const u8* joins_;
};

}  // namespace bitmill
