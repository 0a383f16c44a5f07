// The entries whose scores have the highest sum, by Viterbi's algorithm.
//
// The references add scores from the start of a pre-token on, and how a near tie ends depends on
// the rounding of that running sum. So a word whose best path wins by less than rounding can change
// is fragile: it is never cached, and is decided again with the score that really precedes it.
#include <cmath>
#include <limits>

#include "tokenizer/model/model.h"
#include "tokenizer/text/utf8.h"
#include "tokenizer/trie/trie.h"
#include "tokenizer/window.h"

namespace bitmill {
namespace {

template <class Score>
class Unigram final : public Model {
 public:
  explicit Unigram(const Image& image)
      : scores_(image.array<Score>("scores")),
        entries_(image.section("entries"), scores_.size()),
        longest_entry_(image.scalar("longest_entry", 1 << 16)),
        byte_ids_(image.data<u32>("byte_ids", 256)),
        unknown_id_(image.scalar<u32>("unknown_id")),
        first_stand_in_(image.scalar<u32>("first_stand_in")),
        last_stand_in_(image.scalar<u32>("last_stand_in")),
        unknown_score_(static_cast<Score>(image.real("unknown_score"))),
        rounding_(image.real("rounding")),
        restart_above_(image.real("restart_above")),
        steady_below_(image.real("steady_below")) {}

  void encode(std::span<Word*> words, Counters& counters) const override {
    Scratch scratch;
    for (Word* word : words) {
      search(word->bytes, 0, scratch);
      trace(scratch.places.data(), *word);
      counters[Counters::kFragileWords] += word->fragile;
    }
  }

  double encode_after(Context context, Word& word) const override {
    Scratch scratch;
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

  // The entries that begin at up to kPlaces characters, as a list for each.
  struct Edges {
    static constexpr size_t kPlaces = 64;

    struct Edge {
      u32 id, size, next;  // edge 0 ends a list
    };

    u32 places[kPlaces], firsts[kPlaces];
    Buffer<Edge> all;
  };

  struct Scratch {
    Buffer<Place> places;
    Edges edges;
  };

  // For the characters from `at` on. Returns how many it took.
  size_t find_edges(Bytes text, size_t at, Edges& edges) const {
    size_t count = 0;
    for (; at < text.size() && count < Edges::kPlaces; ++at) {
      edges.places[count] = static_cast<u32>(at);
      edges.firsts[count] = 0;
      count += !utf8::is_continuation(text[at]) || at == 0;
    }
    typename Edges::Edge* const all = edges.all.reuse(count * std::min(longest_entry_, text.size()) + 2);
    const Score* const scores = scores_.data();
    const size_t most = longest_entry_;
    u32 used = 1;
    Trie(entries_).template prefixes_at<Edges::kPlaces>(text, {edges.places, count}, [&](size_t i, Trie::Match match) {
      const u32 is_entry = (match.value != Trie::kNone) & (match.size <= most);
      all[used] = {match.value, static_cast<u32>(match.size), edges.firsts[i]};
      edges.firsts[i] ^= (edges.firsts[i] ^ used) & -is_entry;
      prefetch(scores + (match.value & -is_entry));
      used += is_entry;
    });
    return count;
  }

  // Returns the score at the end.
  Score search(Bytes text, Score start, Scratch& scratch) const {
    Place* const places = scratch.places.reuse(text.size() + 1);
    std::fill_n(places, text.size() + 1, Place());
    places[0].best = start;
    Edges& edges = scratch.edges;
    for (size_t next = 0, count; (count = find_edges(text, next, edges));) {
      for (size_t i = 0; i < count; ++i) {
        const size_t at = edges.places[i];
        if (std::abs(places[at].best) > restart_above_) [[unlikely]] {
          restart({places + at, 1 + std::min(text.size() - at, std::max<size_t>(longest_entry_, 4))});
        }
        const size_t width = std::min(utf8::width(text[at]), text.size() - at);
        const Score so_far = places[at].best;
        size_t shortest = 0;
        for (u32 index = edges.firsts[i]; index; index = edges.all[index].next) {
          const auto [id, size, _] = edges.all[index];
          places[at + size].offer(so_far + scores_[id], id, size);
          shortest = size;
        }
        if (shortest != width) places[at + width].offer(so_far + unknown_score_, unknown_id_, width);
        next = at + 1;
      }
    }
    return places[text.size()].best;
  }

  // Takes the first place's score off all that a path has reached.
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

  // The score after `ids`, unless they do not tell: an id may stand in for unknown text, or the
  // running score may have been restarted somewhere off the best path.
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
  size_t longest_entry_;
  const u32* byte_ids_;
  u32 unknown_id_;
  u32 first_stand_in_, last_stand_in_;  // the range of `byte_ids_`
  Score unknown_score_;
  double rounding_;       // by how much one addition can change the lead of a path
  double restart_above_;  // a running score of this size starts again from 0
  double steady_below_;   // no place within an entry that starts at such a score is above that
};

}  // namespace

ModelPointer unigram_model(const Image& image) {
  if (image.scalar<bool>("single_precision")) return std::make_unique<Unigram<float>>(image);
  return std::make_unique<Unigram<double>>(image);
}

}  // namespace bitmill
