#include "tokenizer/seams.h"

#include <functional>

#include "core/bitset.h"
#include "tokenizer/text/utf8.h"

namespace bitmill {
namespace {

// No seam lies next to a surrogate, so a surrogate also stands in for invalid UTF-8.
constexpr u32 kBroken = 0xD800;

template <class Unit>
struct UnitReader {
  const Unit* units;
  size_t size;

  u32 read(size_t& at) const { return units[at++]; }
};

// Reads bytes that are not validated yet. Invalid ones are reported when their window is prepared.
struct Utf8Reader {
  const u8* units;
  size_t size;

  u32 read(size_t& at) const {
    const size_t length = std::countl_one(units[at]);
    if (length == 0) return units[at++];
    const bool whole = length >= 2 && length <= 4 && length <= size - at &&
                       std::all_of(units + at + 1, units + at + length, utf8::is_continuation);
    if (!whole) {
      ++at;
      return kBroken;
    }
    const u32 code = utf8::read(units, at);
    return code <= 0x10FFFF ? code : kBroken;
  }
};

}  // namespace

Seams::Seams(const Image& image)
    : may_follow_(image.array<u8>("may_follow")),
      classes_(image.section("classes"), may_follow_.size()),
      allowed_(image.data<u8>("allowed", may_follow_.size() * may_follow_.size())),
      joined_(image.data<u64>("joined", 256 * 256 / 64)),
      exist_(std::ranges::any_of(image.array<u8>("allowed"), std::identity())) {}

size_t Seams::find(Text text, size_t from) const {
  if (!exist_) return text.size;
  switch (text.form) {
    case Text::Form::kUtf8:
      return scan(Utf8Reader{text.units<u8>(), text.size}, from);
    case Text::Form::kUcs2:
      return scan(UnitReader<u16>{text.units<u16>(), text.size}, from);
    case Text::Form::kUcs4:
      return scan(UnitReader<u32>{text.units<u32>(), text.size}, from);
    default:
      return scan(UnitReader<u8>{text.units<u8>(), text.size}, from);
  }
}

template <class Reader>
size_t Seams::scan(Reader reader, size_t from) const {
  constexpr size_t kStride = 256;
  const CodeTable classes = classes_;
  const auto read = [&](u32 code) {
    return Character{code, code < 0x80 ? classes.ascii()[code] : classes[code]};
  };
  Character left = read(kBroken), right = left;
  for (size_t at = from - 1, right_at = 0; at < reader.size;) {
    // Within a run of one ASCII character, every answer after the first is the same. Looking for
    // one at every place would mispredict in text of few letters, such as DNA.
    if (at % 16 == 0 && left.code < 0x80 && left.code == right.code &&
        reader.units[at] == left.code && !is_seam(left, left, left)) {
      for (const auto* run = reader.units + at;
           at + kStride < reader.size && std::equal(run, run + kStride, run + 1); run += kStride) {
        right_at = (at += kStride) - 1;
      }
    }
    const size_t following_at = at;
    const Character following = read(reader.read(at));
    if (is_seam(left, right, following)) return right_at;
    left = right;
    right = following;
    right_at = following_at;
  }
  return reader.size;
}

bool Seams::is_seam(Character left, Character right, Character following) const {
  return allowed_[left.kind * may_follow_.size() + right.kind] && may_follow_[following.kind] &&
         !test_bit(joined_, (left.code & 0xFF) << 8 | (right.code & 0xFF));
}

}  // namespace bitmill
