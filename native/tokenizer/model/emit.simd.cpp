// From a window's pieces to ids: probe the word cache and emit the hits in one loop, answer the
// misses together, and splice their ids in.
#include "core/simd/simd.h"
#include "tokenizer/kernels.h"
#include "tokenizer/model/word_encoder.h"

BITMILL_KERNEL_BEGIN

FindCuts find_cuts;

namespace {

// Copies in whole vectors, and so up to 8 ids too many.
inline u32* copy_ids(const u32* from, size_t count, u32* to) {
  size_t at = 0;
  do {
    simd::copy32(to + at, from + at);
  } while ((at += 8) < count);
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

  // A slot is fetched kAhead pieces before it is read. Nothing here branches on the text.
  void probe(size_t first, size_t last) {
    constexpr size_t kAhead = 24, kRing = 32;
    Key keys[kRing];
    const WordCache::Slot* slots[kRing];
    const u8* const text = worker_.bench.window.text.data();
    const WordCache::Slots table = worker_.cache.slots();
    Worker& worker = worker_;
    size_t hit_count = hit_count_, gap_count = gap_count_;

    const auto fetch = [&](size_t piece) {
      const u32 begin = worker.bounds[piece], size = worker.bounds[piece + 1] - begin;
      const Key::Mask& mask = Key::kMasks[std::min<u32>(size, Key::kMaxExact + 1)];
      Key& key = keys[piece % kRing];
      simd::mask32(key.parts, text + begin, mask.keep, mask.put);
      prefetch(slots[piece % kRing] = table.of(key.hash()));
    };
    const auto emit = [&](size_t piece) {
      const WordCache::Slot& slot = *slots[piece % kRing];
      simd::copy32(worker.hits + hit_count, slot.ids);
      const u32 count = slot.count & -u32{simd::equal32(slot.key.parts, keys[piece % kRing].parts)};
      worker.gaps[gap_count] = {static_cast<u16>(piece), static_cast<u16>(hit_count)};
      gap_count += count == 0;
      hit_count += count;
    };

    size_t piece = first;
    for (; piece < std::min(first + kAhead, last); ++piece) fetch(piece);
    for (; piece < last; ++piece) {
      fetch(piece);
      emit(piece - kAhead);
    }
    for (piece = last - std::min(kAhead, last - first); piece < last; ++piece) emit(piece);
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
        worker.answers[i] = worker.misses.add(word, worker.cache, encoder_.fold);
      }
      worker.misses.resolve(worker.cache, encoder_.fold, *encoder_.model, worker.bench.counters);
    }

    u32* const start = ids.room(hit_count_ + bytes);
    u32* to = start;
    size_t copied = 0;
    for (size_t i = 0; i < gaps.size(); ++i) {
      to = copy_ids(worker.hits + copied, gaps[i].at - copied, to);
      copied = gaps[i].at;
      const Misses::Answer& answer = *worker.answers[i];
      if (answer.whole_only_id != Fold::kAbsent && is_whole(gaps[i].piece)) [[unlikely]] {
        *to++ = answer.whole_only_id;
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
