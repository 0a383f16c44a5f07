#include "tokenizer/model/word_cache.h"

#include "core/image.h"
#include "tokenizer/model/hash.h"

namespace bitmill {
namespace {

constexpr size_t kMaxBytes = size_t{64} << 20;  // what a way's offset can reach
constexpr u32 kEmpty = ~u32{0};

int shift_for(size_t buckets) { return std::countl_zero(static_cast<u32>(buckets - 1)); }

}  // namespace

WordCache::Start::Start(size_t bytes, std::span<const u32> seeds) {
  bytes = std::clamp(bytes, 2 * sizeof(Bucket), kMaxBytes);
  buckets.assign(std::bit_floor(std::max<size_t>(2, bytes / 8 / sizeof(Bucket))),
                 {kEmpty, kEmpty, kEmpty, kEmpty});
  room = static_cast<u32>((bytes - buckets.size() * sizeof(Bucket)) / sizeof(u32));

  u32 used = 0;
  for (size_t count = 0; used < seeds.size() && count < buckets.size() * kWays / 2; ++count) {
    const Record record(&seeds[used]);
    if (used + record.units() > room / 2) break;
    if (used + record.units() > seeds.size() || record.ids().size() > record.word().size()) {
      check_table(false, "seeds");
    }
    // Of two ways with one tag a probe takes the lower offset, which is the more frequent word.
    const u32 hash = word_hash::of(record.word());
    u32* const ways = buckets[hash >> shift_for(buckets.size())].ways;
    const size_t taken = (ways[0] != kEmpty) + (ways[1] != kEmpty) + (ways[2] != kEmpty);
    if (ways[taken] == kEmpty) ways[taken] = View::tag(hash) | used;
    used += static_cast<u32>(record.units());
  }
  records = seeds.first(used);
}

WordCache::WordCache(const Start& start)
    : start_(start),
      memory_(start.buckets.size() * sizeof(Bucket) + start.room * sizeof(u32) + kSlack,
              start.buckets.size() * sizeof(Bucket) + start.records.size_bytes()) {
  Bucket* const buckets = reinterpret_cast<Bucket*>(memory_.data());
  view_ = {buckets, reinterpret_cast<u32*>(buckets + start.buckets.size()),
           shift_for(start.buckets.size()), start.room};
  std::ranges::copy(start.records, view_.records);
  start_over();
}

void WordCache::start_over() {
  std::ranges::copy(start_.buckets, view_.buckets);
  used_ = static_cast<u32>(start_.records.size());
}

void WordCache::remember(Bytes word, u32 hash, std::span<const u32> ids) {
  const size_t units = Record::units(word.size(), ids.size());
  if (ids.size() > word.size() || start_.records.size() + units > view_.nothing) return;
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
