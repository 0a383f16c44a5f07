#include "tokenizer/model/word_cache.h"

namespace bitmill {
namespace {

constexpr size_t kMaxBytes = size_t{64} << 20;  // what a way's offset can reach
constexpr u32 kEmpty = ~u32{0};

size_t within_limits(size_t bytes) {
  return std::clamp(bytes, 2 * sizeof(WordCache::Bucket), kMaxBytes);
}

}  // namespace

WordCache::WordCache(size_t bytes, Seeds seeds)
    : seeds_(seeds),
      bucket_count_(std::bit_floor(std::max<size_t>(2, within_limits(bytes) / 8 / sizeof(Bucket)))),
      room_(
          static_cast<u32>((within_limits(bytes) - bucket_count_ * sizeof(Bucket)) / sizeof(u32))),
      memory_(within_limits(bytes) + kSlack,
              bucket_count_ * sizeof(Bucket) +
                  std::min(seeds.records.size_bytes(), 2 * size_t{room_})) {
  Bucket* const buckets = reinterpret_cast<Bucket*>(memory_.data());
  view_ = {buckets, reinterpret_cast<u32*>(buckets + bucket_count_),
           std::countl_zero(static_cast<u32>(bucket_count_ - 1)), room_};
  start_over();
  std::copy_n(seeds.records.data(), seeded_, view_.records);
}

void WordCache::start_over() {
  constexpr size_t kAhead = 16;
  std::memset(view_.buckets, 0xFF, bucket_count_ * sizeof(Bucket));
  const std::span<const u32> records =
      seeds_.records.first(std::min<size_t>(seeds_.records.size(), room_ / 2));
  const size_t count = std::min(seeds_.hashes.size(), bucket_count_ * kWays / 2);
  size_t used = 0;
  for (size_t i = 0; i < count && used < records.size(); ++i) {
    const Record record(&records[used]);
    if (used + record.units() > records.size() || record.ids().size() > record.word().size()) break;
    prefetch(&view_.bucket(seeds_.hashes[std::min(i + kAhead, count - 1)]));
    // Of two ways with one tag a probe takes the lower offset, which is the more frequent word.
    u32* const ways = view_.bucket(seeds_.hashes[i]).ways;
    const size_t taken = (ways[0] != kEmpty) + (ways[1] != kEmpty) + (ways[2] != kEmpty);
    if (ways[taken] == kEmpty) ways[taken] = View::tag(seeds_.hashes[i]) | static_cast<u32>(used);
    used += record.units();
  }
  used_ = seeded_ = static_cast<u32>(used);
}

void WordCache::remember(Bytes word, u32 hash, std::span<const u32> ids) {
  const size_t units = Record::units(word.size(), ids.size());
  if (ids.size() > word.size() || seeded_ + units > view_.nothing) return;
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
