// Compares each vector primitive with the portable one, on seeded random input.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "core/simd/instruction_sets.h"

#undef BITMILL_ISA
#define BITMILL_ISA vector
#include "core/simd/simd.h"
#undef BITMILL_ISA
#define BITMILL_ISA plain
#include "core/simd/portable.h"
#undef BITMILL_ISA
#define BITMILL_ISA test

BITMILL_KERNEL_BEGIN

namespace ours = vector::simd;
namespace right = plain::simd;
static_assert(ours::kHasVectors);

#define CHECK(condition) \
  if (!(condition)) std::exit(std::printf("line %d: %s\n", __LINE__, #condition) > 0)

std::mt19937_64 draw;

// Of a few values, so that equal ones are common.
template <class T, size_t Size>
std::array<T, Size> some() {
  const std::array<u64, 5> few{draw(), draw(), draw() % 256, 0, ~0ull};
  const bool is_any = draw() % 2;
  std::array<T, Size> values;
  for (T& value : values) value = static_cast<T>(is_any ? draw() : few[draw() % few.size()]);
  return values;
}

template <class Vector, class Plain>
bool store_the_same(const Vector& a, const Plain& b) {
  std::array<u8, 64> x{}, y{};
  a.store(x.data()), b.store(y.data());
  return x == y;
}

void blocks() {
  auto text = some<u8, 65>();
  const auto table = some<u8, 128>();
  const u8 value = text[draw() % 64], lead = 0xC2 + draw() % 15 * 2;
  const int bit = draw() % 8;
  ours::Block a(text.data());
  right::Block b(text.data());
  CHECK(a.equals(value) == b.equals(value));
  CHECK(a.at_least(value | 0x80) == b.at_least(value | 0x80));
  CHECK(a.has_bit(bit) == b.has_bit(bit));
  CHECK(a.in_set(table.data()) == b.in_set(table.data()));
  if (draw() % 2) {
    a.translate(table.data()), b.translate(table.data());
  } else {
    a.translate(table.data(), value), b.translate(table.data(), value);
  }
  CHECK(store_the_same(a, b));
  for (u8& byte : text) byte &= 0xBF;
  for (size_t at = draw() % 3; at < 64; at += 2 + draw() % 3) text[at] = lead + draw() % 3;
  a.translate_pairs(text.data(), lead, &table[0], &table[64]);
  b.translate_pairs(text.data(), lead, &table[0], &table[64]);
  CHECK(store_the_same(a, b));
}

// Plain lanes have 32 rows, so they are compared with each 32 of a vector's.
void lanes() {
  using Ours = ours::ByteLanes;
  using Right = right::ByteLanes;
  const size_t first = draw() % (Ours::kRows / 32) * 32;
  Ours a;
  Right b;
  for (u8 made = 1; made < 9; made += 2) {
    const auto bytes = some<i8, 65>();
    const auto words = some<u32, 65>();
    const u32 shift = draw() % 2 * (draw() % 32), from = draw() % made;
    const auto our_bytes = Ours::above(bytes.data(), bytes[64]);
    const auto our_words = Ours::above(words.data(), shift, words[64]);
    const auto right_bytes = Right::above(bytes.data() + first, bytes[64]);
    const auto right_words = Right::above(words.data() + first, shift, words[64]);
    CHECK(u32(Ours::to_bits(our_bytes) >> first) == Right::to_bits(right_bytes));
    CHECK(u32(Ours::to_bits(our_words) >> first) == Right::to_bits(right_words));
    a.replace(from, made, our_bytes), b.replace(from, made, right_bytes);
    a.replace(made - 1, made + 1, our_words), b.replace(made - 1, made + 1, right_words);
    if (made == 7) a.set(64, our_bytes), b.set(64, right_bytes);
    std::array<u8, 64> x{}, y{};
    a.store(x.data()), b.store(y.data());
    CHECK(std::equal(y.begin(), y.begin() + 32, x.begin() + first));
  }
}

void words() {
  const auto text = some<u8, 128>();
  const auto weights = some<i16, 16>();
  const auto values = some<u32, 64>();
  std::array<u32, 8> begins, ends, x, y;
  std::array<const u32*, 8> groups;
  for (int i = 0; i < 8; ++i) {
    begins[i] = draw() % 64, ends[i] = begins[i] + draw() % 40, groups[i] = &values[draw() % 60];
  }
  ours::weigh_words(text.data(), begins.data(), ends.data(), weights.data(), values[0], x.data());
  right::weigh_words(text.data(), begins.data(), ends.data(), weights.data(), values[0], y.data());
  CHECK(x == y);
  ours::least_of_groups(groups.data(), &values[8], values[1], x.data());
  right::least_of_groups(groups.data(), &values[8], values[1], y.data());
  CHECK(x == y);
  CHECK(ours::minimum<8>(values.data()) == right::minimum<8>(values.data()));
  CHECK(ours::minimum<64>(values.data()) == right::minimum<64>(values.data()));

  std::array<u8, 40> copy{};
  ours::copy<32>(copy.data(), text.data());
  const u32 changed = draw() % 40;
  copy[changed] ^= 1 << draw() % 8;
  CHECK(ours::common_prefix(text.data(), copy.data()) == std::min(changed, 32u));

  u32 listed[72], expected[72];
  const u64 bits = some<u64, 1>()[0];
  CHECK(std::equal(listed, ours::list_bits(bits, values[2] / 2, listed), expected,
                   right::list_bits(bits, values[2] / 2, expected)));
}

void copies() {
  const auto bytes = some<u8, 128>();
  std::array<u8, 128> x{}, y{};
  const size_t size = draw() % 33;
  ours::copy_first16(x.data(), bytes.data(), size);
  right::copy_first16(y.data(), bytes.data(), size);
  CHECK(x == y);
  ours::copy<128>(x.data(), bytes.data());
  CHECK(x == bytes);
}

// The portable primitives have one lane.
void rows() {
  const auto text = some<u8, 128>();
  const auto values = some<u32, ours::kLanes>();
  std::array<u32, ours::kLanes> offsets, sizes;
  for (u32& offset : offsets) offset = draw() % 112;
  for (u32& size : sizes) size = draw() % 14;
  const ours::Columns columns = ours::load_rows(text.data(), offsets.data());
  const ours::Lanes some_values = vector::load_lanes(values.data());
  const ours::Lanes kept = ours::first_bytes<4>(some_values, vector::load_lanes(sizes.data()));
  const ours::Lanes least = ours::least(some_values, columns.of[0]);
  const u64 zeros = ours::zero_lanes(some_values);
  CHECK(zeros >> ours::kLanes == 0);
  for (size_t lane = 0; lane < ours::kLanes; ++lane) {
    const right::Columns row = right::load_rows(text.data(), &offsets[lane]);
    for (int column = 0; column < 4; ++column) CHECK(columns.of[column][lane] == row.of[column]);
    CHECK(kept[lane] == right::first_bytes<4>(values[lane], sizes[lane]));
    CHECK(least[lane] == right::least(values[lane], row.of[0]));
    CHECK((zeros >> lane & 1) == right::zero_lanes(values[lane]));
  }
}

template <class Unit>
void characters() {
  constexpr u32 kEdges[]{0x7F, 0x80, 0xFF, 0x7FF, 0x800, 0xD7FF, 0xE000, 0xFFFF};
  const u32 ceiling = draw() % std::size(kEdges) + 1;
  std::array<Unit, 16> units;
  std::vector<u8> text;
  for (Unit& unit : units) {
    unit = static_cast<Unit>(kEdges[draw() % ceiling] & (draw() % 2 ? draw() & ~0x1000 : ~0));
    const u32 code = unit;
    if (code >= 0x800) text.push_back(0xE0 | code >> 12);
    if (code >= 0x80) text.push_back((code < 0x800 ? 0xC0 : 0x80) | (code >> 6 & 0x3F));
    text.push_back(code < 0x80 ? code : 0x80 | (code & 0x3F));
  }
  u8 bytes[80];
  u8* const end = ours::to_utf8(units.data(), bytes);
  CHECK(end && std::equal(bytes, end, text.begin(), text.end()));

  u16 x[32], y[32];
  text.resize(80);
  const u8* const from = &text[draw() % 16];
  CHECK(std::equal(x, ours::from_utf8(from, x), y, right::from_utf8(from, y)));

  if constexpr (sizeof(Unit) > 1) {
    const bool is_astral = sizeof(Unit) == 4 && draw() % 2;
    units[draw() % 16] = static_cast<Unit>((is_astral ? 0x10000 : 0xD800) + draw() % 0x800);
    CHECK(!ours::to_utf8(units.data(), bytes));
  }
}

void everything() {
  blocks(), lanes(), words(), copies(), rows();
  characters<u8>(), characters<u16>(), characters<u32>();
}

BITMILL_KERNEL_END

int main() {
  if (!std::ranges::count(bitmill::instruction_sets(), BITMILL_SET_NAME)) {
    std::puts(BITMILL_SET_NAME ": not checked, since this CPU lacks it");
    return 0;
  }
  for (int round = 0; round < 20'000; ++round) bitmill::test::everything();
  std::puts(BITMILL_SET_NAME ": the primitives agree");
}
