#include "tokenizer/split/automaton.h"

#include <unordered_set>

#include "tokenizer/text/utf8.h"

namespace bitmill {

// A scan may read far past the last match that it finds, and the next scan would read all that
// again: `a*b|a` would be quadratic. So a scan that overshoots leaves its states at checkpoints,
// and a later one that reaches a checkpoint in the same state knows that nothing lies ahead.
template <bool Bytewise>
class Automaton::Search {
 public:
  Search(const Automaton& automaton, Bytes text)
      : automaton_(automaton),
        text_(text),
        edge_(automaton.starts_.size() - 1),
        spacing_(std::bit_ceil(4 * automaton.moves_.size() / automaton.starts_.size())) {}

  template <class Sink>
  void run(Sink& sink) {
    for (size_t at = 0, last_end = kNone; at <= text_.size();) {
      while (at < text_.size() && automaton_.is_idle_[text_[at]]) ++at;
      const size_t end = match(at);
      if (end != kNone && end != last_end) {  // an empty match right after another does not count
        sink.match(at, end);
        at = last_end = end;
      } else if (at < text_.size()) {
        read(at);
      } else {
        break;
      }
    }
  }

 private:
  static constexpr size_t kNone = ~size_t{0};

  struct Scan {
    size_t match_end, reached;
  };

  size_t match(size_t start) {
    const Scan found = start >= horizon_ ? scan(start, [](size_t, u32) { return false; })
                                         : scan(start, [&](size_t at, u32 state) {
                                             return dead_ends_.contains(key(at, state));
                                           });
    const size_t useful = found.match_end == kNone ? start : found.match_end;
    if (found.reached - useful > 2 * spacing_) [[unlikely]] {
      if (start >= horizon_) dead_ends_ = std::unordered_set<u64>();
      scan(start, [&](size_t at, u32 state) {
        return at > useful && !dead_ends_.insert(key(at, state)).second;
      });
      horizon_ = std::max(horizon_, found.reached);
    }
    return found.match_end;
  }

  // Runs until the automaton dies, the text ends, or `stop(position, state)` at a checkpoint.
  template <class Stop>
  Scan scan(size_t at, Stop stop) const {
    const Indices moves = automaton_.moves_;
    u32 state = automaton_.starts_[automaton_.looks_behind_ && at ? class_before(at) : edge_];
    size_t match_end = kNone;
    while (at < text_.size()) {
      const size_t before = at;
      const u32 move = moves[state + read(at)];
      if (move & 1) match_end = before;
      state = move / 2;
      if (!state || ((before ^ at) >= spacing_ && stop(at, state))) return {match_end, at};
    }
    return {moves[state + edge_] & 1 ? at : match_end, at};
  }

  u8 read(size_t& at) const {
    if (text_[at] < 0x80) return automaton_.classes_.ascii()[text_[at++]];
    return automaton_.classes_[Bytewise ? text_[at++] : utf8::read(text_.data(), at)];
  }

  u8 class_before(size_t at) const {
    return automaton_.classes_[Bytewise ? text_[at - 1] : utf8::code_before(text_.data(), at)];
  }

  static u64 key(size_t at, u32 state) { return u64{at} << 32 | state; }

  const Automaton& automaton_;
  Bytes text_;
  size_t edge_;     // the class of "no character"
  size_t spacing_;  // bytes between checkpoints; it grows with the states, to bound their memory
  std::unordered_set<u64> dead_ends_;
  size_t horizon_ = 0;  // no dead end lies beyond this
};

Automaton::Automaton(const Image& image)
    : starts_(image.indices("starts")),
      moves_(image.indices("moves")),
      classes_(image.section("classes"), starts_.size()),
      looks_behind_(image.scalar<bool>("looks_behind")),
      bytewise_(image.scalar<bool>("bytewise")) {
  const auto is_state = [&](size_t state) { return state + starts_.size() <= moves_.size(); };
  check_table(starts_.all(is_state) && moves_.all([&](u32 move) { return is_state(move / 2); }),
              "moves");
  for (size_t byte = 0; byte < 0x80; ++byte) {
    is_idle_[byte] =
        starts_.all([&](u32 state) { return !moves_[state + classes_.ascii()[byte]]; });
  }
}

template <class Sink>
void Automaton::find_all(Bytes text, Sink& sink) const {
  if (bytewise_) {
    Search<true>(*this, text).run(sink);
  } else {
    Search<false>(*this, text).run(sink);
  }
}

template void Automaton::find_all(Bytes, Delimiter&) const;
template void Automaton::find_all(Bytes, MatchList&) const;

}  // namespace bitmill
