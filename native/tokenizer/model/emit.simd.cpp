// From a window's pieces to ids: probe the word cache and emit the hits in one loop, answer the
// misses together, and splice their ids in.
#include "core/simd/simd.h"
#include "tokenizer/kernels.h"
#include "tokenizer/model/hash.h"
#include "tokenizer/model/word_encoder.h"

BITMILL_KERNEL_BEGIN

FindCuts find_cuts;

namespace {

// Copies in whole vectors, and so up to 8 ids too many.
inline u32* copy_ids(const u32* from, size_t count, u32* to) {
  simd::copy32(to, from);
  for (size_t at = 8; at < count; at += 8) simd::copy32(to + at, from + at);
  return to + count;
}

// One batch of pieces. Piece i is text[bounds[i], bounds[i + 1]).
class Batch {
 public:
  Batch(const WordEncoder& encoder, Worker& worker, bool has_cuts)
      : encoder_(encoder), worker_(worker), has_cuts_(has_cuts) {}

  void emit_settled(u32 id) {
    worker_.hits[hit_count_] = id;
    hit_count_ += id != kNoId;
  }

  // In three passes, each fetching the memory that the next one reads.
  void probe(size_t first, size_t last) {
    constexpr size_t kStride = 128;
    Worker& worker = worker_;
    const u8* const text = worker.bench.window.text.data();
    const WordCache::View cache = worker.cache.view();
    size_t hit_count = hit_count_, gap_count = gap_count_;
    const u32* buckets[kStride];
    u32 tags[kStride], offsets[kStride];

    for (; first < last; first += kStride) {
      const size_t count = std::min(kStride, last - first);
      const u32* const bounds = worker.bounds + first;
      u32* const hashes = worker.hashes + first;
      for (size_t at = 0; at < count; at += 8) {
        simd::weigh_words(text, bounds + at, word_hash::kWeights.data(), word_hash::kMultiplier,
                          hashes + at);
        for (size_t i = 0; i < 8; ++i) {
          buckets[at + i] = cache.bucket(hashes[at + i]).ways;
          tags[at + i] = cache.tag(hashes[at + i]);
        }
        for (size_t i = 0; i < 8; ++i) prefetch(buckets[at + i]);
      }
      for (size_t at = 0; at < count; at += 8) {
        simd::least_of_groups(buckets + at, tags + at, cache.nothing, offsets + at);
        for (size_t i = 0; i < 8; ++i) {
          prefetch(cache.records + offsets[at + i]);
          prefetch(cache.records + offsets[at + i] + 12);  // the end of the two vectors read below
        }
      }
      for (size_t i = 0; i < count; ++i) {
        const Record record(cache.records + offsets[i]);
        const u32 size = bounds[i + 1] - bounds[i];
        if (record.word().size() == size &&
            simd::common_prefix(text + bounds[i], record.word().data()) >= size) [[likely]] {
          const std::span<const u32> ids = record.ids();
          copy_ids(ids.data(), ids.size(), worker.hits + hit_count);
          hit_count += ids.size();
        } else {
          worker.gaps[gap_count++] = {static_cast<u32>(first + i), static_cast<u32>(hit_count)};
        }
      }
    }
    hit_count_ = hit_count;
    gap_count_ = gap_count;
  }

  void finish(size_t bytes, Buffer<u32>& ids) {
    Worker& worker = worker_;
    const std::span<const Worker::Gap> gaps(worker.gaps, gap_count_);
    if (!gaps.empty()) {
      worker.bench.counters[Counters::kMisses] += gaps.size();
      worker.misses.start(gaps.size(), bytes);
      for (size_t i = 0; i < gaps.size(); ++i) {
        const u32* bounds = worker.bounds + gaps[i].piece;
        const Bytes word = worker.bench.window.slice(bounds[0], bounds[1]);
        worker.answers[i] =
            worker.misses.add(word, worker.hashes[gaps[i].piece], worker.cache, encoder_.fold);
      }
      worker.misses.resolve(*encoder_.model, worker.cache, worker.bench.counters);
    }

    u32* const start = ids.room(hit_count_ + bytes);
    u32* to = start;
    size_t copied = 0;
    for (size_t i = 0; i < gaps.size(); ++i) {
      to = copy_ids(worker.hits + copied, gaps[i].at - copied, to);
      copied = gaps[i].at;
      const Misses::Answer& answer = *worker.answers[i];
      if (answer.id_if_whole != Fold::kAbsent && is_whole(gaps[i].piece)) [[unlikely]] {
        *to++ = answer.id_if_whole;
      } else {
        to = copy_ids(answer.word.ids, answer.word.count, to);
      }
    }
    ids.advance(copy_ids(worker.hits + copied, hit_count_ - copied, to) - start);
  }

 private:
  bool is_whole(size_t piece) const {
    const u32* bounds = worker_.bounds + piece;
    return !has_cuts_ || !(worker_.cuts.test(bounds[0]) || worker_.cuts.test(bounds[1]));
  }

  const WordEncoder& encoder_;
  Worker& worker_;
  bool has_cuts_;
  size_t hit_count_ = 0, gap_count_ = 0;
};

}  // namespace

void emit_ids(const WordEncoder& encoder, Worker& worker, Buffer<u32>& ids) {
  const Window& window = worker.bench.window;
  const size_t cut_count =
      encoder.cuts.enabled() ? find_cuts(encoder.cuts, window, worker.cuts) : 0;
  worker.bench.counters[Counters::kCuts] += cut_count;
  const u64* const starts = window.starts.words();
  const u64* const cuts = cut_count ? worker.cuts.words() : starts;

  u32* const bounds = worker.bounds;
  u32* end = bounds;
  auto settled = window.settled.begin();
  for (size_t word = 0, words = window.text.size() / 64 + 1; word < words;) {
    for (; word < words && end <= bounds + Worker::kBatch; ++word) {
      end = simd::list_bits(starts[word] | cuts[word], static_cast<u32>(64 * word), end);
    }
    const size_t pieces = end - bounds - 1;
    std::fill_n(end, 8, end[-1]);  // the probe takes eight at a time
    worker.bench.counters[Counters::kPieces] += pieces;

    Batch batch(encoder, worker, cut_count != 0);
    size_t first = 0;
    for (; settled != window.settled.end() && settled->begin < bounds[pieces]; ++settled) {
      const size_t piece = std::lower_bound(bounds + first, end, settled->begin) - bounds;
      batch.probe(first, piece);
      batch.emit_settled(settled->id);
      first = piece + 1;
    }
    batch.probe(first, pieces);
    batch.finish(bounds[pieces] - bounds[0], ids);

    bounds[0] = bounds[pieces];  // the start of a piece whose end is not yet listed
    end = bounds + 1;
  }
}

BITMILL_KERNEL_END
