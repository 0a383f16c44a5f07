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
        byte_ids_(image.data<u32>("byte_ids", 256)),
        unknown_id_(image.scalar<u32>("unknown_id")),
        first_stand_in_(image.scalar<u32>("first_stand_in")),
        last_stand_in_(image.scalar<u32>("last_stand_in")),
        unknown_score_(static_cast<Score>(image.real("unknown_score"))),
        rounding_(image.real("rounding")),
        restart_above_(image.real("restart_above")),
        steady_below_(image.real("steady_below")) {}

  void encode(std::span<Word*> words, Counters& counters) const override {
    Buffer<Place> places;
    for (Word* word : words) {
      search(word->bytes, 0, places);
      trace(places.data(), *word);
      counters[Counters::kFragileWords] += word->fragile;
    }
  }

  double encode_after(Context context, Word& word) const override {
    Buffer<Place> places;
    const std::optional<Score> sum = add_up(static_cast<Score>(context.score), context.ids);
    const Score before =
        sum ? *sum : search(context.text, static_cast<Score>(context.score), places);
    const Score after = search(word.bytes, before, places);
    trace(places.data(), word);
    return after;
  }

 private:
  static constexpr Score kUnreached = -std::numeric_limits<Score>::infinity();

  // The best path to a place in the text, by its last entry.
  struct Place {
    Score best = kUnreached, runner_up = kUnreached;
    u32 id = kNoId, size = 1;
  };

  // Returns the score at the end.
  Score search(Bytes text, Score start, Buffer<Place>& buffer) const {
    Place* const places = buffer.reuse(text.size() + 1);
    std::fill_n(places, text.size() + 1, Place());
    places[0].best = start;
    const Trie entries = entries_;
    const Trie::Node root = entries.root();
    const Score* const scores = scores_.data();

    for (size_t at = 0, width, frontier = 0; at < text.size(); at += width) {
      if (std::abs(places[at].best) > restart_above_) [[unlikely]] {
        const Score offset = places[at].best;
        for (size_t i = at; i <= std::max(at, frontier); ++i) {
          places[i].best -= offset;
          places[i].runner_up -= offset;
        }
      }
      const Score so_far = places[at].best;
      const auto offer = [&](size_t size, u32 id, Score score) {
        Place& place = places[at + size];
        const Score sum = so_far + score;
        const u32 wins = -u32{sum > place.best};
        place.runner_up = std::max(place.runner_up, std::min(place.best, sum));
        place.best = std::max(place.best, sum);
        place.id ^= (place.id ^ id) & wins;
        place.size ^= (place.size ^ static_cast<u32>(size)) & wins;
        frontier = std::max(frontier, at + size);
      };
      width = std::min(utf8::width(text[at]), text.size() - at);
      bool is_known = false;
      entries.prefixes(root, text.subspan(at), [&](Trie::Match match) {
        offer(match.size, match.value, scores[match.value]);
        is_known |= match.size == width;
      });
      if (!is_known) offer(width, unknown_id_, unknown_score_);
    }
    return places[text.size()].best;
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
