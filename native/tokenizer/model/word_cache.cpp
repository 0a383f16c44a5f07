#include "tokenizer/model/word_cache.h"

#include "tokenizer/model/hash.h"

namespace bitmill {
namespace {

constexpr size_t kMaxBytes = size_t{64} << 20;  // what a way's offset can reach
constexpr u32 kEmpty = ~u32{0};

}  // namespace

WordCache::WordCache(size_t bytes, std::span<const u32> seeds)
    : bucket_count_(
          std::bit_floor(std::max<size_t>(2, std::min(bytes, kMaxBytes) / 8 / sizeof(Bucket)))),
      memory_(std::min(bytes, kMaxBytes) + kSlack) {
  const size_t index_bytes = bucket_count_ * sizeof(Bucket);
  const size_t units = (std::clamp(bytes, index_bytes, kMaxBytes) - index_bytes) / sizeof(u32);
  view_ = {reinterpret_cast<Bucket*>(memory_.data()),
           reinterpret_cast<u32*>(memory_.data() + index_bytes),
           std::countl_zero(static_cast<u32>(bucket_count_ - 1)), static_cast<u32>(units)};

  // The seeds may take half of the room.
  for (size_t count = 0; seeded_ < seeds.size() && count < bucket_count_ * kWays / 2; ++count) {
    const size_t end = seeded_ + Record(&seeds[seeded_]).units();
    if (end > units / 2) break;
    seeded_ = static_cast<u32>(end);
  }
  std::copy_n(seeds.data(), seeded_, view_.records);
  start_over();
}

void WordCache::start_over() {
  std::fill_n(view_.buckets, bucket_count_, Bucket{kEmpty, kEmpty, kEmpty, kEmpty});
  for (used_ = 0; used_ < seeded_;) {
    const Record record(view_.records + used_);
    const u32 hash = word_hash::of(record.word());
    // Of two ways with one tag a probe takes the lower offset, which is the more frequent word.
    u32* const ways = view_.bucket(hash).ways;
    const size_t taken = (ways[0] != kEmpty) + (ways[1] != kEmpty) + (ways[2] != kEmpty);
    if (ways[taken] == kEmpty) ways[taken] = View::tag(hash) | used_;
    used_ += static_cast<u32>(record.units());
  }
}

void WordCache::remember(Bytes word, u32 hash, std::span<const u32> ids) {
  const size_t units = Record::units(word.size(), ids.size());
  if (seeded_ + units > view_.nothing) return;
  if (used_ + units > view_.nothing) start_over();
  Record::write(view_.records + used_, word, ids);

  // The oldest way drops out, and so does any with the same tag, which would hide the new one.
  const u32 tag = View::tag(hash);
  u32* const ways = view_.bucket(hash).ways;
  for (size_t way = kWays - 1; way > 0; --way) {
    ways[way] = ways[way - 1] | -u32{(ways[way - 1] ^ tag) < view_.nothing};
  }
  ways[0] = tag | used_;
  used_ += static_cast<u32>(units);
}

}  // namespace bitmill
