// Turns a window's pieces into ids. A batch of pieces goes through three stages, each of which
// takes what the one before has left: the thread's hot words, the shared table, and the model.
//
// The probes write a draft of the ids. A piece whose ids lie elsewhere, or are not known yet, takes
// one place in the draft and is listed as a gap. The gaps are filled as the draft is copied out.
//
//   pieces   The   unheard   cat   Zyzzyva   sat
//   draft    791   -         8415  -         7731
//   gaps           its record's    the model's
//                  two ids         four ids
#include "core/simd/simd.h"
#include "tokenizer/kernels.h"
#include "tokenizer/model/copy_ids.h"
#include "tokenizer/model/hash.h"
#include "tokenizer/model/word_encoder.h"

BITMILL_KERNEL_BEGIN

FindCuts find_cuts;

namespace {

using simd::kLanes;
using simd::Lanes;

// The last place in a window at which the running score of a pre-token is known.
struct Tally {
  size_t at;
  size_t id_count;  // of all the ids before it
  double score;
  // The score belongs to the text before `at`, so it does not apply if a pre-token starts there.
  bool is_cut = false;
};

// One batch of pieces. Piece i is text[worker.begins[i], ends[i]).
class Batch {
 public:
  Batch(const WordEncoder& encoder, Worker& worker, const u32* ends, size_t pieces, bool has_cuts,
        Tally& tally)
      : encoder_(encoder),
        worker_(worker),
        ends_(ends),
        pieces_(pieces),
        has_cuts_(has_cuts),
        tally_(tally) {}

  // Gives each piece its slot among the hot words, and either its id or a bit in `is_cold`.
  void probe_hot_words() {
    Worker& worker = worker_;
    const u8 *const text = worker.bench.window.text.data(), *const slots = worker.hot_words.slots();
    const u32* const ends = ends_;
    const int shift = worker.hot_words.shift();
    const size_t pieces = pieces_;
    simd::Columns keys[64 / kLanes];
    for (size_t block = 0; block < pieces; block += 64) {
      const size_t count = std::min<size_t>(64, pieces - block);
      for (size_t i = 0, at = block; i < count; i += kLanes, at += kLanes) {
        const Lanes sizes = simd::least(load_lanes(ends + at) - load_lanes(worker.begins + at),
                                        Lanes{} + HotWords::kMaxWordBytes + 1);
        const simd::Columns row = simd::load_rows(text, worker.begins + at);
        const Lanes* const key = (keys[i / kLanes] = {simd::first_bytes<0>(row.of[0], sizes),
                                                      simd::first_bytes<4>(row.of[1], sizes),
                                                      simd::first_bytes<8>(row.of[2], sizes),
                                                      sizes << HotWords::kIdBits})
                                     .of;
        const Lanes hash = key[0] * 0x9E3779B1 + key[1] * 0x85EBCA6B + key[2] * 0xC2B2AE35;
        store_lanes(worker.hot_slots + at, (hash >> shift) * HotWords::kSlotBytes);
      }
      u64 is_hot = 0;
      for (size_t i = 0, at = block; i < count; i += kLanes, at += kLanes) {
        const Lanes* const key = keys[i / kLanes].of;
        const simd::Columns slot = simd::load_rows(slots, worker.hot_slots + at);
        const Lanes ids = slot.of[3] ^ key[3];
        store_lanes(worker.draft + at, ids);
        is_hot |= simd::zero_lanes((slot.of[0] ^ key[0]) | (slot.of[1] ^ key[1]) |
                                   (slot.of[2] ^ key[2]) | ids >> HotWords::kIdBits)
                  << i;
      }
      worker.is_cold[block / 64] = ~is_hot & low_bits(count);
    }
  }

  // Treats a settled piece as a hot word. They must come in order.
  void settle(const Settled& settled) {
    Worker& worker = worker_;
    const Lanes begin = Lanes{} + settled.begin;
    for (size_t before = kLanes; before == kLanes && last_settled_ < pieces_;) {
      const Lanes begins = simd::least(load_lanes(worker.begins + last_settled_), begin);
      last_settled_ += before = std::countr_zero(simd::zero_lanes(begins ^ begin) | 1 << kLanes);
    }
    worker.draft[last_settled_] = settled.id;
    worker.is_cold[last_settled_ / 64] &= ~(u64{1} << last_settled_ % 64);
  }

  // Looks up the pieces that are not hot in the table, and returns their number. Those that it
  // finds become hot if they are short and have one id.
  size_t probe_cold_pieces() {
    Worker& worker = worker_;
    u32* cold_end = worker.cold_pieces;
    for (u32 block = 0; block < pieces_; block += 64) {
      cold_end = simd::list_bits(worker.is_cold[block / 64], block, cold_end);
    }
    const size_t count = cold_end - worker.cold_pieces;
    std::fill_n(cold_end, 8, 0);
    for (size_t i = 0; i < (count + 7) / 8 * 8; ++i) {
      worker.cold_begins[i] = worker.begins[worker.cold_pieces[i]];
      worker.cold_ends[i] = ends_[worker.cold_pieces[i]];
    }

    const u8* const text = worker.bench.window.text.data();
    u8* const slots = worker.hot_words.slots();
    const u32 spare_slot = worker.hot_words.spare();
    Worker::Gap* gap = worker.gaps;
    Worker::Miss* miss = worker.missed;
    // No outcome is rare here, so this writes for all of them and takes no branch.
    for_each_record(worker.cold_begins, worker.cold_ends, count, [&](size_t i, Record record) {
      const u32 piece = worker.cold_pieces[i], size = worker.cold_ends[i] - worker.cold_begins[i];
      const u8* const word = text + worker.cold_begins[i];
      const u32 is_hit = (record.word().size() == size) &
                         (simd::common_prefix(word, record.word().data()) >= size);
      const u32 id_count = static_cast<u32>(record.ids().size()), id = *record.ids().data();
      const u32 is_single = is_hit & (id_count == 1);
      worker.draft[piece] = id;
      *miss = {piece, worker.hashes[i], gap};
      miss += 1 - is_hit;
      *gap = {piece, id_count, record.ids().data()};
      gap += 1 - is_single;

      const u32 may_be_hot =
          is_single & (size <= HotWords::kMaxWordBytes) & (id >> HotWords::kIdBits == 0);
      u8* const slot =
          slots + (spare_slot ^ ((worker.hot_slots[piece] ^ spare_slot) & -may_be_hot));
      simd::copy_first16(slot, word, size % 16);
      store<u32>(slot + HotWords::kMaxWordBytes, size << HotWords::kIdBits | id);
    });
    draft_size_ = pieces_;
    gaps_ = {worker.gaps, gap};
    missed_ = {worker.missed, miss};
    return count;
  }

  // Asks the table for every piece. None may be settled.
  void probe_all_pieces() {
    Worker& worker = worker_;
    const u8* const text = worker.bench.window.text.data();
    const u32* const ends = ends_;
    u32* to = worker.draft;
    size_t missed = 0;
    for_each_record(worker.begins, ends, pieces_, [&](size_t i, Record record) {
      const u32 size = ends[i] - worker.begins[i];
      if (record.word().size() == size &&
          simd::common_prefix(text + worker.begins[i], record.word().data()) >= size) [[likely]] {
        to = copy_ids(record.ids().data(), record.ids().size(), to);
      } else {
        worker.gaps[missed].at = static_cast<u32>(to++ - worker.draft);
        worker.missed[missed] = {static_cast<u32>(i), worker.hashes[i], worker.gaps + missed};
        ++missed;
      }
    });
    draft_size_ = to - worker.draft;
    gaps_ = {worker.gaps, missed};
    missed_ = {worker.missed, missed};
  }

  // Has the model encode the words that the table lacks, and points their gaps to the ids.
  void encode_missed(size_t bytes) {
    if (missed_.empty()) return;
    Worker& worker = worker_;
    worker.bench.counters[Counters::kMisses] += missed_.size();
    worker.misses.start(missed_.size(), bytes, encoder_.ids_per_byte);
    for (const Worker::Miss& miss : missed_) encoder_.fold.prefetch_exception(miss.hash);
    for (size_t i = 0; i < missed_.size(); ++i) {
      const u32 piece = missed_[i].piece;
      const Bytes word = worker.bench.window.slice(worker.begins[piece], ends_[piece]);
      worker.answers[i] = worker.misses.add(word, missed_[i].hash, *worker.table, encoder_.fold);
    }
    worker.misses.resolve(*encoder_.model, *worker.table, worker.bench.counters);

    for (size_t i = 0; i < missed_.size(); ++i) {
      const Misses::Answer& answer = *worker.answers[i];
      Worker::Gap& gap = *missed_[i].gap;
      if (answer.id_if_whole != Fold::kAbsent && is_whole(missed_[i].piece)) [[unlikely]] {
        gap = {gap.at, 1, &answer.id_if_whole};
      } else if (answer.word.fragile) [[unlikely]] {
        gap = {gap.at, static_cast<u32>(i), nullptr};
      } else {
        gap = {gap.at, answer.word.count, answer.word.ids};
      }
    }
  }

  // Appends the draft to `ids`, with its gaps filled.
  void write(size_t bytes, Buffer<u32>& ids) {
    const u32* const draft = worker_.draft;
    u32* const start = ids.room(draft_size_ + (gaps_.empty() ? 0 : bytes * encoder_.ids_per_byte));
    u32* to = start;
    size_t copied = 0;
    for (const Worker::Gap gap : gaps_) {
      to = copy_ids<32>(draft + copied, gap.at - copied, to);
      copied = gap.at + 1;
      if (gap.ids) [[likely]] {
        to = copy_ids(gap.ids, gap.count, to);
      } else {
        const size_t miss = gap.count;
        to = write_fragile(missed_[miss].piece, worker_.answers[miss]->word, {ids.data(), to});
      }
    }
    ids.advance(copy_ids<32>(draft + copied, draft_size_ - copied, to) - start);
  }

 private:
  // Hashes each word, and calls `visit(i, record)` with the only record that could be its own.
  // Three stages run some words apart, and each fetches the memory that the next one reads.
  template <class Visit>
  [[gnu::always_inline]] void for_each_record(const u32* begins, const u32* ends, size_t count,
                                              Visit visit) {
    constexpr size_t kLag = 32;
    Worker& worker = worker_;
    const u8* const text = worker.bench.window.text.data();
    const WordTable::View table = worker.table->view();
    for (size_t hashed = 0, found = 0, visited = 0; visited < count;) {
      for (; hashed < std::min(count, visited + 3 * kLag); hashed += 8) {
        u32* const hashes = worker.hashes + hashed;
        simd::weigh_words(text, begins + hashed, ends + hashed, word_hash::kWeights.data(),
                          word_hash::kMultiplier, hashes);
        for (size_t i = 0; i < 8; ++i) prefetch(&table.bucket(hashes[i]));
      }
      for (; found < std::min(count, visited + 2 * kLag); found += 8) {
        const u32* buckets[8];
        u32 tags[8];
        u32* const offsets = worker.offsets + found;
        for (size_t i = 0; i < 8; ++i) {
          buckets[i] = table.bucket(worker.hashes[found + i]).ways;
          tags[i] = table.tag(worker.hashes[found + i]);
        }
        simd::least_of_groups(buckets, tags, table.nothing, offsets);
        for (size_t i = 0; i < 8; ++i) {
          prefetch(table.records + offsets[i]);
          prefetch(table.records + offsets[i] + 9);  // the end of the two vectors that are read
        }
      }
      table.see_records();
      for (const size_t end = std::min(count, visited + kLag); visited < end; ++visited) {
        visit(visited, Record(table.records + worker.offsets[visited]));
      }
    }
    if (worker.table->wants_hits()) worker.table->note_hits({worker.offsets, count});
  }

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
  size_t pieces_;
  bool has_cuts_;
  Tally& tally_;
  size_t last_settled_ = 0, draft_size_ = 0;
  std::span<Worker::Gap> gaps_;
  std::span<const Worker::Miss> missed_;
};

}  // namespace

// Lists the window's pieces from its bit sets, 64 bytes at a time, and encodes them in batches. A
// safe cut starts a piece too. These hold at the top of the outer loop:
//   - The ids of all pieces that end before byte 64 * `word` are in `ids`.
//   - `begins` holds at most one start, up to `next_begin`: that of the piece whose end is not
//     listed yet or, after the last batch, the end of the text.
//   - `settled` is the first settled piece that has not been written.
// The end of the text counts as one more start. Without dropped text a piece ends where the next
// begins, so `ends` is `begins + 1`. With it, the ends have their own list, and dropped pieces
// appear in neither list.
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
    std::fill_n(next_begin, 16, next_begin[-1]);  // the probe takes whole vectors
    worker.bench.counters[Counters::kPieces] += pieces;

    encoder.cache.refresh(worker.table);
    Batch batch(encoder, worker, ends, pieces, cut_count != 0, tally);
    const auto is_here = [&] {
      return settled != window.settled.end() && settled->begin < ends[pieces - 1];
    };
    size_t cold = pieces;
    if (is_here() || worker.hot_words.are_worth_probing(pieces)) {
      batch.probe_hot_words();
      while (is_here()) batch.settle(*settled++);
      cold = batch.probe_cold_pieces();
      worker.hot_words.note_result(pieces, cold);
    } else {
      batch.probe_all_pieces();
    }
    worker.bench.counters[Counters::kColdPieces] += cold;
    const size_t bytes = ends[pieces - 1] - begins[0];
    batch.encode_missed(bytes);
    batch.write(bytes, ids);

    // There may be the start of a piece whose end is not yet listed.
    next_begin = std::copy(begins + pieces, next_begin, begins);
  }
}

BITMILL_KERNEL_END
