// Unigram: finds the entries whose scores have the highest sum, by Viterbi's algorithm.
//
// The references add scores from the start of a pre-token on, and how a near tie ends depends on
// the rounding of that running sum. So a word whose best path wins by less than rounding can change
// is fragile: it is never cached, and is decided again with the score that really precedes it.
#include <cmath>
#include <limits>

#include "tokenizer/model/model.h"
#include "tokenizer/unigram/lattice.h"
#include "tokenizer/window.h"

namespace bitmill {
namespace {

template <class Score>
class Unigram final : public Model {
 public:
  explicit Unigram(const Image& image)
      : scores_(image.array<Score>("scores")),
        entries_(image.section("entries"), scores_.size()),
        longest_entry_(std::max<size_t>(image.scalar("longest_entry", 1 << 16), 4)),
        byte_ids_(image.data<u32>("byte_ids", 256)),
        unknown_id_(image.scalar<u32>("unknown_id")),
        first_stand_in_(image.scalar<u32>("first_stand_in")),
        last_stand_in_(image.scalar<u32>("last_stand_in")),
        unknown_score_(static_cast<Score>(image.real("unknown_score"))),
        rounding_(image.real("rounding")),
        restart_above_(image.real("restart_above")),
        steady_below_(image.real("steady_below")) {}

  // Short words share a lattice, so that there are many cache misses to overlap.
  void encode(std::span<Word*> words, Counters& counters) const override {
    Scratch scratch(*this);
    Lattice& lattice = scratch.lattice;
    for (size_t first = 0, last; first < words.size(); first = last) {
      lattice.clear();
      u16 ends[Lattice::kCapacity];
      for (last = first; last < words.size() && last - first < Lattice::kCapacity &&
                         lattice.size() + words[last]->bytes.size() <= Lattice::kCapacity;
           ++last) {
        lattice.add(words[last]->bytes, 0);
        ends[last - first] = static_cast<u16>(lattice.size());
      }
      if (last == first) {
        search(words[last++]->bytes, 0, scratch);
        trace(scratch.places.data(), *words[first]);
        continue;
      }
      find_entries(lattice);
      for (size_t i = 0; i < last - first; ++i) {
        Word& word = *words[first + i];
        Place* const places = scratch.start(word.bytes, 0);
        advance(word.bytes, places, lattice, i ? ends[i - 1] : 0, ends[i]);
        trace(places, word);
      }
    }
    for (const Word* word : words) counters[Counters::kFragileWords] += word->fragile;
  }

  double encode_after(Context context, Word& word) const override {
    Scratch scratch(*this);
    const std::optional<Score> sum = add_up(static_cast<Score>(context.score), context.ids);
    const Score before =
        sum ? *sum : search(context.text, static_cast<Score>(context.score), scratch);
    const Score after = search(word.bytes, before, scratch);
    trace(scratch.places.data(), word);
    return after;
  }

 private:
  static constexpr Score kUnreached = -std::numeric_limits<Score>::infinity();

  // The best path to a place in the text, by its last entry.
  struct Place {
    Score best = kUnreached, runner_up = kUnreached;
    u32 id = kNoId, size = 1;

    // Of equal scores the first wins.
    void offer(Score score, u32 entry, size_t entry_size) {
      const u32 wins = -u32{score > best};
      runner_up = std::max(runner_up, std::min(best, score));
      best = std::max(best, score);
      id ^= (id ^ entry) & wins;
      size ^= (size ^ static_cast<u32>(entry_size)) & wins;
    }
  };

  struct Scratch {
    explicit Scratch(const Unigram& model) : lattice(model.entries_, model.longest_entry_) {}

    Place* start(Bytes text, Score score) {
      std::fill_n(places.reuse(text.size() + 1), text.size() + 1, Place());
      places[0].best = score;
      return places.data();
    }

    Buffer<Place> places;
    Lattice lattice;
  };

  void find_entries(Lattice& lattice) const {
    lattice.search([scores = scores_.data()](u32 id) { prefetch(scores + id); });
  }

  // Finds the best paths through a text of any length, and returns the score at its end.
  Score search(Bytes text, Score start, Scratch& scratch) const {
    Place* const places = scratch.start(text, start);
    for (size_t at = 0; at < text.size();) {
      scratch.lattice.clear();
      const size_t begin = at, period = scratch.lattice.add(text, begin) - begin;
      find_entries(scratch.lattice);
      // In a long run the same entries serve again, wherever all that a search saw is repeated.
      const size_t seen = period + longest_entry_;
      do {
        const size_t shift = at - begin;
        advance(text.first(text.size() - shift), places + shift, scratch.lattice, 0,
                scratch.lattice.size());
        at += period;
      } while (at + seen <= text.size() &&
               same_bytes(text.subspan(begin, seen), text.subspan(at, seen)));
    }
    return places[text.size()].best;
  }

  // Extends the best paths by the entries of some of the lattice's characters.
  void advance(Bytes text, Place* places, const Lattice& lattice, size_t first, size_t last) const {
    const Score* const scores = scores_.data();
    for (size_t index = first; index < last; ++index) {
      const size_t at = lattice.character(index) - text.data(), rest = text.size() - at;
      if (std::abs(places[at].best) > restart_above_) [[unlikely]] {
        restart({places + at, 1 + std::min(rest, longest_entry_)});
      }
      const Score so_far = places[at].best;
      size_t shortest = 0;
      lattice.for_each_entry(index, [&](u32 id, size_t size) {
        places[at + size].offer(so_far + scores[id], id, size);
        shortest = size;
      });
      if (const size_t width = std::min(utf8::width(text[at]), rest); shortest != width) {
        places[at + width].offer(so_far + unknown_score_, unknown_id_, width);
      }
    }
  }

  // Subtracts the first place's score from the scores of all `places`.
  static void restart(std::span<Place> places) {
    const Score offset = places[0].best;
    for (Place& place : places) {
      place.best -= offset;
      place.runner_up -= offset;
    }
  }

  // Follows the best path back from the word's end.
  void trace(const Place* places, Word& word) const {
    const size_t size = word.bytes.size();
    u32* const end = word.ids + size;
    u32* first = end;
    double least_lead = std::numeric_limits<double>::infinity();
    for (size_t at = size; at > 0;) {
      const size_t stop = at;
      const u32 id = places[at].id;
      do {
        least_lead = std::min<double>(least_lead, places[at].best - places[at].runner_up);
        at -= places[at].size;
      } while (id == unknown_id_ && at > 0 && places[at].id == id);
      if (id == unknown_id_) {
        first = prepend_unknown(word.bytes.subspan(at, stop - at), first);
      } else {
        *--first = id;
      }
    }
    word.count = static_cast<u32>(end - first);
    std::memmove(word.ids, first, word.count * sizeof(u32));
    word.fragile = !(least_lead > rounding_ * static_cast<double>(size + 2));
  }

  // A run of unknown characters is the entry that it may spell, or its bytes, or one unknown token.
  u32* prepend_unknown(Bytes run, u32* before) const {
    const u32 entry = entries_.find(run);
    const auto id_of = [&](u8 byte) { return byte_ids_[byte]; };
    if (entry == Trie::kNone && std::ranges::find(run, kNoId, id_of) == run.end()) {
      std::ranges::transform(run, before - run.size(), id_of);
      return before - run.size();
    }
    if (entry == Trie::kNone && unknown_id_ == kNoId) throw_unknown(run);
    before[-1] = entry == Trie::kNone ? unknown_id_ : entry;
    return before - 1;
  }

  // The score after `ids`, or nullopt if they do not determine it: an id may stand in for unknown
  // text, or the running score may have been restarted somewhere off the best path.
  std::optional<Score> add_up(Score score, std::span<const u32> ids) const {
    if (ids.empty()) return std::nullopt;
    for (const u32 id : ids) {
      const bool stands_in = id == unknown_id_ || (id >= first_stand_in_ && id <= last_stand_in_);
      if (stands_in || id >= scores_.size() || std::abs(score) > steady_below_) return std::nullopt;
      score += scores_[id];
    }
    return score;
  }

  std::span<const Score> scores_;  // by id
  Trie entries_;
  size_t longest_entry_;  // in bytes, and at least 4, the size of the longest character
  const u32* byte_ids_;
  u32 unknown_id_;
  u32 first_stand_in_, last_stand_in_;  // the range of `byte_ids_`
  Score unknown_score_;
  double rounding_;       // by how much one addition can change the lead of a path
  double restart_above_;  // a running score of this size starts again from 0
  // Below this score, no place within the next entry can exceed `restart_above_`.
  double steady_below_;
};

}  // namespace

ModelPointer unigram_model(const Image& image) {
  if (image.scalar<bool>("single_precision")) return std::make_unique<Unigram<float>>(image);
  return std::make_unique<Unigram<double>>(image);
}

}  // namespace bitmill
