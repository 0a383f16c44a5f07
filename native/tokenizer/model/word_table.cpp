#include "tokenizer/model/word_table.h"

#include "tokenizer/model/hash.h"

namespace bitmill {
namespace {

constexpr u32 kEmpty = ~u32{0};
constexpr u32 kOffsetMask = (1 << 24) - 1;

// The table's memory, of which the index takes at most an eighth unless the table is tiny:
//
//   [ buckets ][ hits: a bit for each offset ][ records: seeds, then added words ][ zeros ]
//
// The zeros, at the offset `nothing`, read as an empty record.
struct Layout {
  explicit Layout(size_t wanted)
      : bytes(std::clamp<size_t>(wanted, 64, WordTable::kMaxBytes)),
        buckets(std::bit_floor(std::max<size_t>(2, bytes / 8 / sizeof(WordTable::Bucket)))),
        hit_units((bytes / sizeof(u32) - buckets * WordTable::kWays) / 33 + 1),
        record_units(bytes / sizeof(u32) - buckets * WordTable::kWays - hit_units) {}

  size_t bytes, buckets, hit_units, record_units;
};

u32 peek(const u32& shared) {
  return std::atomic_ref(const_cast<u32&>(shared)).load(std::memory_order_relaxed);
}

}  // namespace

WordTable::WordTable(size_t bytes, Seeds seeds)
    : memory_(Layout(bytes).bytes + kSlack, Layout(bytes).bytes) {
  const Layout layout(bytes);
  allow_races(memory_.data(), layout.bytes + kSlack);
  Bucket* const buckets = reinterpret_cast<Bucket*>(memory_.data());
  hits_ = reinterpret_cast<u32*>(buckets + layout.buckets);
  view_ = {buckets, hits_ + layout.hit_units,
           std::countl_zero(static_cast<u32>(layout.buckets - 1)),
           static_cast<u32>(layout.record_units)};
  std::memset(buckets, 0xFF, layout.buckets * sizeof(Bucket));
  plant({seeds.records.first(std::min(seeds.records.size(), layout.record_units / 2)),
         seeds.hashes.first(std::min(seeds.hashes.size(), layout.buckets * kWays / 2))});
}

void WordTable::plant(Seeds seeds) {
  constexpr size_t kAhead = 16;
  const auto [records, hashes] = seeds;
  size_t used = 0;
  for (size_t i = 0; i < hashes.size() && used < records.size(); ++i) {
    const Record record(&records[used]);
    if (used + record.units() > records.size() || record.ids().size() > record.word().size()) break;
    prefetch(&view_.bucket(hashes[std::min(i + kAhead, hashes.size() - 1)]));
    // Of two ways with one tag a probe takes the lower offset, which is the more frequent word.
    u32* const ways = view_.bucket(hashes[i]).ways;
    const size_t taken = (ways[0] != kEmpty) + (ways[1] != kEmpty) + (ways[2] != kEmpty);
    if (ways[taken] == kEmpty) ways[taken] = View::tag(hashes[i]) | static_cast<u32>(used);
    used += record.units();
  }
  std::copy_n(records.data(), used, view_.records);
  used_ = seeded_ = static_cast<u32>(used);
}

std::optional<std::span<const u32>> WordTable::find(Bytes word, u32 hash) const {
  u32 offset = view_.nothing;
  for (const u32& way : view_.bucket(hash).ways) {
    offset = std::min(offset, peek(way) ^ View::tag(hash));
  }
  View::see_records();
  const Record record(view_.records + offset);
  return same_bytes(record.word(), word) ? std::optional(record.ids()) : std::nullopt;
}

WordTable::Room WordTable::reserve(size_t units) {
  const u64 begin = used_.fetch_add(units, std::memory_order_relaxed);
  const auto within = [&](u64 at) { return static_cast<u32>(std::min<u64>(at, view_.nothing)); };
  return {within(begin), within(begin + units)};
}

void WordTable::add(Room& room, Bytes word, u32 hash, std::span<const u32> ids) {
  const size_t units = Record::units(word.size(), ids.size());
  if (units > room.end - room.begin) return;
  Record::write(view_.records + room.begin, word, ids);

  // Replace a way that has the same tag, since it would hide the new word. Failing that, replace
  // the way with the highest offset: an empty one, or else the youngest word's, which is likely the
  // rarest.
  const u32 tag = View::tag(hash);
  u32* const ways = view_.bucket(hash).ways;
  u32 best = 0;
  for (u32 way = 0; way < kWays; ++way) {
    const u32 other = peek(ways[way]) ^ tag;
    const u32 claim = other < view_.nothing ? 2 * kOffsetMask - other : other & kOffsetMask;
    best = std::max(best, claim * u32{kWays} + way);
  }
  std::atomic_ref(ways[best % kWays]).store(tag | room.begin, std::memory_order_release);
  room.begin += static_cast<u32>(units);
}

void WordTable::note_hits(std::span<const u32> offsets) {
  for (const u32 offset : offsets) {
    const u32 bit = u32{1} << offset % 32;
    if (peek(hits_[offset / 32]) & bit) continue;
    std::atomic_ref(hits_[offset / 32]).fetch_or(bit, std::memory_order_release);
  }
}

void WordTable::inherit(const WordTable& full) {
  Room room{seeded_, seeded_ + (view_.nothing - seeded_) / 2};
  for (u32 unit = full.seeded_ / 32; unit <= full.view_.nothing / 32; ++unit) {
    u32 bits = peek(full.hits_[unit]);
    for (View::see_records(); bits; bits &= bits - 1) {
      const u32 offset = 32 * unit + std::countr_zero(bits);
      if (offset < full.seeded_ || offset == full.view_.nothing) continue;
      const Record record(full.view_.records + offset);
      add(room, record.word(), word_hash::of(record.word()), record.ids());
    }
  }
  used_ = room.begin;
}

}  // namespace bitmill
