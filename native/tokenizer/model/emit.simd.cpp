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

// The last place in a window at which the running score of a pre-token is known.
struct Tally {
  size_t at;
  size_t id_count;  // of all the ids before it
  double score;
  bool is_cut = false;  // the score is that of the text before, so a start there makes it void
};

// One batch of pieces. Piece i is text[worker.begins[i], ends[i]).
class Batch {
 public:
  Batch(const WordEncoder& encoder, Worker& worker, const u32* ends, bool has_cuts, Tally& tally)
      : encoder_(encoder), worker_(worker), ends_(ends), has_cuts_(has_cuts), tally_(tally) {}

  void emit_settled(u32 id) { worker_.hits[hit_count_++] = id; }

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
      const u32 *const begins = worker.begins + first, *const ends = ends_ + first;
      u32* const hashes = worker.hashes + first;
      for (size_t at = 0; at < count; at += 8) {
        simd::weigh_words(text, begins + at, ends + at, word_hash::kWeights.data(),
                          word_hash::kMultiplier, hashes + at);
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
        const u32 size = ends[i] - begins[i];
        if (record.word().size() == size &&
            simd::common_prefix(text + begins[i], record.word().data()) >= size) [[likely]] {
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
      worker.misses.start(gaps.size(), bytes, encoder_.ids_per_byte);
      for (size_t i = 0; i < gaps.size(); ++i) {
        const Bytes word =
            worker.bench.window.slice(worker.begins[gaps[i].piece], ends_[gaps[i].piece]);
        worker.answers[i] =
            worker.misses.add(word, worker.hashes[gaps[i].piece], worker.cache, encoder_.fold);
      }
      worker.misses.resolve(*encoder_.model, worker.cache, worker.bench.counters);
    }

    u32* const start = ids.room(hit_count_ + (gaps.empty() ? 0 : bytes * encoder_.ids_per_byte));
    u32* to = start;
    size_t copied = 0;
    for (size_t i = 0; i < gaps.size(); ++i) {
      to = copy_ids(worker.hits + copied, gaps[i].at - copied, to);
      copied = gaps[i].at;
      const Misses::Answer& answer = *worker.answers[i];
      if (answer.id_if_whole != Fold::kAbsent && is_whole(gaps[i].piece)) [[unlikely]] {
        *to++ = answer.id_if_whole;
      } else if (answer.word.fragile) [[unlikely]] {
        to = write_fragile(gaps[i].piece, answer.word, {ids.data(), to});
      } else {
        to = copy_ids(answer.word.ids, answer.word.count, to);
      }
    }
    ids.advance(copy_ids(worker.hits + copied, hit_count_ - copied, to) - start);
  }

 private:
  bool is_whole(size_t piece) const {
    return !has_cuts_ ||
           !(worker_.cuts.test(worker_.begins[piece]) || worker_.cuts.test(ends_[piece]));
  }

  // Appends a fragile word's ids to `written`, and returns their end.
  [[gnu::noinline]] u32* write_fragile(size_t piece, const Word& alone, std::span<u32> written) {
    const Window& window = worker_.bench.window;
    const size_t begin = worker_.begins[piece];
    u32* const to = written.data() + written.size();
    if (window.starts.test(begin)) {
      tally_ = {begin, written.size(), 0};
      return copy_ids(alone.ids, alone.count, to);
    }
    const Context context = window.starts.next(tally_.at + !tally_.is_cut, begin) < begin
                                ? Context{0, window.slice(window.starts.previous(begin), begin), {}}
                                : Context{tally_.score, window.slice(tally_.at, begin),
                                          written.subspan(tally_.id_count)};
    Word word{alone.bytes, to};
    const double score = encoder_.model->encode_after(context, word);
    tally_ = {ends_[piece], written.size() + word.count, score, true};
    return to + word.count;
  }

  const WordEncoder& encoder_;
  Worker& worker_;
  const u32* ends_;
  bool has_cuts_;
  Tally& tally_;
  size_t hit_count_ = 0, gap_count_ = 0;
};

}  // namespace

void emit_ids(const WordEncoder& encoder, Worker& worker, Buffer<u32>& ids) {
  const Window& window = worker.bench.window;
  const size_t cut_count =
      encoder.cuts.enabled() && window.is_utf8 ? find_cuts(encoder.cuts, window, worker.cuts) : 0;
  worker.bench.counters[Counters::kCuts] += cut_count;
  const u64* const starts = window.starts.words();
  const u64* const cuts = cut_count ? worker.cuts.words() : starts;
  const u64* const dropped = window.has_dropped ? window.dropped.words() : nullptr;

  u32* const begins = worker.begins;
  u32* const ends = dropped ? worker.ends : begins + 1;
  u32* next_begin = begins;
  u64 was_dropped = ~u64{0};  // no piece ends where the text starts
  Tally tally{0, ids.size(), 0};
  auto settled = window.settled.begin();
  for (size_t word = 0, words = window.text.size() / 64 + 1; word < words;) {
    u32* next_end = ends;
    for (; word < words && next_begin <= begins + Worker::kBatch; ++word) {
      const u32 base = static_cast<u32>(64 * word);
      u64 edges = starts[word] | cuts[word];
      if (!edges) {  // within one piece
        was_dropped = dropped ? dropped[word] : 0;
        continue;
      }
      if (dropped) {
        next_end = simd::list_bits(edges & ~later(dropped[word], was_dropped), base, next_end);
        edges &= ~(was_dropped = dropped[word]);
      }
      next_begin = simd::list_bits(edges, base, next_begin);
    }
    const size_t pieces = (dropped ? next_end : next_begin) - ends;
    if (pieces == 0) continue;
    std::fill_n(next_begin, 8, next_begin[-1]);  // the probe takes eight at a time
    worker.bench.counters[Counters::kPieces] += pieces;

    Batch batch(encoder, worker, ends, cut_count != 0, tally);
    size_t first = 0;
    for (; settled != window.settled.end() && settled->begin < ends[pieces - 1]; ++settled) {
      const size_t piece = std::lower_bound(begins + first, next_begin, settled->begin) - begins;
      batch.probe(first, piece);
      batch.emit_settled(settled->id);
      first = piece + 1;
    }
    batch.probe(first, pieces);
    batch.finish(ends[pieces - 1] - begins[0], ids);

    // There may be the start of a piece whose end is not yet listed.
    next_begin = std::copy(begins + pieces, next_begin, begins);
  }
}

BITMILL_KERNEL_END
