#include "corpus/json_lines.h"

#include <array>
#include <string_view>

#include "core/simd/simd.h"
#include "tokenizer/text/utf8.h"

namespace {

using bitmill::u32, bitmill::u8;

constexpr u32 kNotHex = ~u32{0};

constexpr auto kHexDigits = [] {
  std::array<u32, 256> values;
  values.fill(kNotHex);
  for (u32 n = 0; n < 16; ++n) values["0123456789abcdef"[n]] = values["0123456789ABCDEF"[n]] = n;
  return values;
}();

constexpr auto kEscapes = [] {
  std::array<u8, 256> values{};
  for (int i = 0; i < 8; ++i) values["\"\\/bfnrt"[i]] = "\"\\/\b\f\n\r\t"[i];
  return values;
}();

// The bytes at which the copying of a string stops, as Block::in_set takes them.
constexpr auto kStops = [] {
  std::array<u8, 32> set{};
  for (int byte = 0; byte < 0x80; ++byte) {
    if (byte < 0x20 || byte == '"' || byte == '\\') set[byte % 16] |= 1 << byte / 16;
  }
  return set;
}();

}  // namespace

BITMILL_KERNEL_BEGIN
namespace {

// No parsing step moves past a newline, so the input's final newline keeps them all in bounds.
class LineParser {
 public:
  LineParser(Bytes lines, Bytes field, bool as_json, u8* to)
      : at_(lines.data()), end_(at_ + lines.size()), field_(field), as_json_(as_json), to_(to) {}

  const u8* at() const { return at_; }
  u8* written() const { return to_; }

  // Moves to the next line, and returns whether this line's field was written.
  bool read_line() {
    u8* const before = to_;
    if (read_object(field_) && take('\n')) return true;
    at_ = static_cast<const u8*>(std::memchr(at_, '\n', end_ - at_)) + 1;
    to_ = before;
    return false;
  }

 private:
  static constexpr int kMaxDepth = 64;

  // Reads an object, and returns whether exactly one member led to the field.
  bool read_object(Bytes field) {
    const Bytes outer = field.first(std::ranges::find(field, '.') - field.begin());
    const bool has_dot = outer.size() < field.size();
    bool found = false;
    const auto read_member = [&](Bytes name) {
      if (std::ranges::equal(name, field)) return !std::exchange(found, true) && read_value();
      if (has_dot && std::ranges::equal(name, outer)) {
        return !std::exchange(found, true) && read_object(field.subspan(outer.size() + 1));
      }
      // The whole name in another letter case would come before the nested field.
      if (has_dot && name.size() == field.size() && name[outer.size()] == '.') return false;
      return skip_value(0);
    };
    return take('{') && read_members(read_member) && found;
  }

  bool read_value() {
    if (!as_json_) {
      u8* const end = take('"') ? unescape() : nullptr;
      return end && (to_ = end);
    }
    skip_spaces();
    const u8* const first = at_;
    return skip_value(0) && (to_ = std::copy(first, at_, to_));
  }

  void skip_spaces() {
    while (*at_ == ' ' || *at_ == '\t' || *at_ == '\r') ++at_;
  }

  bool take(u8 byte) {
    skip_spaces();
    return *at_ == byte && ++at_;
  }

  template <class Read>
  bool read_members(Read read_member) {
    if (take('}')) return true;
    do {
      const u8* const name_end = take('"') ? unescape() : nullptr;
      if (!name_end || !take(':') || !read_member(Bytes(to_, name_end))) return false;
    } while (take(','));
    return take('}');
  }

  bool skip_value(int depth) {
    if (take('"')) return unescape();
    if (depth == kMaxDepth) return false;
    if (take('{')) return read_members([&](Bytes) { return skip_value(depth + 1); });
    if (take('[')) {
      if (take(']')) return true;
      do {
        if (!skip_value(depth + 1)) return false;
      } while (take(','));
      return take(']');
    }
    const std::string_view rest(reinterpret_cast<const char*>(at_), end_ - at_);
    for (const std::string_view word : {"null", "true", "false", "NaN"}) {
      if (rest.starts_with(word)) return at_ += word.size();
    }
    return skip_number();
  }

  bool skip_number() {
    const auto skip = [&](u8 a, u8 b) { return (*at_ == a || *at_ == b) && ++at_; };
    const auto skip_digits = [&] {
      const u8* const first = at_;
      while (*at_ >= '0' && *at_ <= '9') ++at_;
      return at_ > first;
    };
    skip('-', '-');
    if (!skip('0', '0') && !skip_digits()) return false;
    if (skip('.', '.') && !skip_digits()) return false;
    return !skip('e', 'E') || (skip('+', '-'), skip_digits());
  }

  // Unescapes the rest of a string into the space at `to_`, without advancing `to_`. Returns the
  // end of what it wrote, or null if the string is malformed.
  u8* unescape() {
    const u8* at = at_;
    for (u8* to = to_;;) {
      while (end_ - at > 2 * 64 && unescape_block(at, to)) {
      }
      u8 last[64];
      const u8* from = at;
      if (end_ - at < 64) [[unlikely]] {
        std::fill(std::copy(at, end_, last), last + 64, 0);
        from = last;
      }
      const simd::Block block(from);
      block.store(to);
      const int plain = std::countr_zero(block.in_set(kStops.data()));
      at += plain, to += plain;
      if (plain == 64) continue;
      if (*at == '"') return at_ = at + 1, to;
      do {
        if (*at != '\\') return nullptr;
        if (const u8 byte = kEscapes[at[1]]) {
          *to++ = byte, at += 2;
        } else if (!(to = write_code(at, to))) {
          return nullptr;
        }
      } while (*at == '\\');
    }
  }

  // Unescapes 64 bytes, or returns false at the first stop byte that does not begin a one-letter
  // escape. All stops are found at once, so no search has to wait for the one before.
  static bool unescape_block(const u8*& at, u8*& to) {
    const u8* const block = at;
    const u8* from = at;
    u8* next = to;
    const auto copy_up_to = [&](const u8* end) {
      simd::Block(from).store(next);
      next += end - from;
    };
    for (u64 stops = simd::Block(block).in_set(kStops.data()); stops;) {
      const u8* const stop = block + std::countr_zero(stops);
      copy_up_to(stop);
      const u8 byte = kEscapes[stop[1]];
      if (*stop != '\\' || !byte) return at = stop, to = next, false;
      *next++ = byte;
      from = stop + 2;
      stops &= ~((stops & -stops) * 3);
    }
    const u8* const end = std::max(from, block + 64);
    copy_up_to(end);
    return at = end, to = next, true;
  }

  u8* write_code(const u8*& at, u8* to) const {
    u32 code = read_unit(at);
    if (code - 0xD800 < 0x800) [[unlikely]] {
      const u32 low = read_unit(at) - 0xDC00;
      if (code >= 0xDC00 || low >= 0x400) return nullptr;
      code = 0x10000 + ((code - 0xD800) << 10 | low);
    } else if (code > 0xFFFF) {
      return nullptr;
    }
    return utf8::write(code, to);
  }

  // Reads the code unit of a \uXXXX escape. Returns more than 0xFFFF for anything else.
  u32 read_unit(const u8*& at) const {
    if (end_ - at < 7 || at[0] != '\\' || at[1] != 'u') return kNotHex;
    at += 6;
    return kHexDigits[at[-4]] << 12 | kHexDigits[at[-3]] << 8 | kHexDigits[at[-2]] << 4 |
           kHexDigits[at[-1]];
  }

  const u8 *at_, *const end_;
  const Bytes field_;
  const bool as_json_;
  u8* to_;
};

void read_fields(Bytes lines, Bytes field, bool as_json, corpus::Fields& to) {
  LineParser parser(lines, field, as_json, to.text.room(lines.size() + 64));
  to.starts.push(0);
  for (i64 index = 0; parser.at() < lines.data() + lines.size(); ++index) {
    const i64 first = parser.at() - lines.data();
    if (!parser.read_line()) to.declined.append(std::array{index, first});
    to.starts.push(parser.written() - to.text.data());
  }
  to.text.advance(parser.written() - to.text.data());
}

}  // namespace
BITMILL_KERNEL_END

namespace bitmill::BITMILL_ISA {
extern const corpus::Kernels kCorpusKernels{read_fields};
}
