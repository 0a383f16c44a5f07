// The steps that divide pieces and leave their text as it is.
#include "tokenizer/split/automaton.h"
#include "tokenizer/split/delimiter.h"
#include "tokenizer/split/grammar_classes.h"
#include "tokenizer/steps/step.h"
#include "tokenizer/text/char_finder.h"

namespace bitmill {
namespace {

class GrammarSplit final : public Step {
 public:
  GrammarSplit(const Image& image, const Kernels& kernels)
      : kernels_(kernels),
        rules_{image.scalar<Grammar>("grammar"), image.scalar<bool>("single_digits"),
               image.scalar<bool>("whole_trailing_space"), image.scalar<bool>("long_s"),
               image.scalar<bool>("suffixes")},
        classes_(image.section("classes")) {}

  // The kernel takes texts that share the window in one call, with the boundaries between them.
  void apply(Workbench& bench) const override {
    size_t begin = 0, end = 0;
    bool ends_at_boundary = false;
    const auto split = [&] {
      if (begin == end) return;
      bench.counters[Counters::kBitstreamBytes] += end - begin;
      kernels_.split_by_grammar(rules_, classes_, bench.window, begin, end, bench.scratch);
    };
    bench.window.for_each_piece(
        [&](size_t from, size_t to) {
          if (!std::exchange(ends_at_boundary, false) || from != end) {
            split();
            begin = from;
          }
          end = to;
        },
        [&](const Settled& piece) {
          if (!piece.is_boundary() || piece.begin != end) return;
          end = piece.end;
          ends_at_boundary = true;
        });
    split();
  }

 private:
  const Kernels& kernels_;
  GrammarRules rules_;
  GrammarClasses classes_;
};

// For a pattern that is one class of characters.
class ClassSplit final : public Step {
 public:
  ClassSplit(const Image& image, const Kernels& kernels)
      : kernels_(kernels), behavior_(image), members_(image.section("members")) {
    check_table(!behavior_.drops[1] || !(behavior_.joins[1] || behavior_.joins[2]), "joins");
  }

  void apply(Workbench& bench) const override {
    Window& window = bench.window;
    BitSet& matches = bench.candidates;
    bench.counters[Counters::kBitstreamBytes] += window.text.size();
    if (!bench.find(kernels_, members_)) return;
    for (const Settled& piece : window.settled) matches.fill(piece.begin, piece.end, false);
    kernels_.split_at_chars(behavior_.joins, matches, window);
    if (!behavior_.drops[1]) return;
    u64* const dropped = window.dropping().words();
    for (size_t word = 0; word <= window.text.size() / 64; ++word) {
      dropped[word] |= matches.words()[word];
    }
  }

 private:
  const Kernels& kernels_;
  SplitBehavior behavior_;
  CharFinder members_;
};

// Starts a piece where the script changes. Characters of script 0 join any other script, and are
// dropped at the start of a piece.
class ScriptSplit final : public Step {
 public:
  explicit ScriptSplit(const Image& image) : scripts_(image.section("scripts")) {}

  void apply(Workbench& bench) const override {
    Window& window = bench.window;
    window.for_each_open_piece([&](size_t begin, size_t end) {
      const u8* const text = window.text.data();
      for (size_t at = begin, last = 0; at < end; last = scripts_[utf8::code_at(text, at)]) {
        const size_t from = at;
        at = utf8::skip_forward(
            text, at, end, [&](u32 code) { return !scripts_[code] || scripts_[code] == last; });
        window.starts.set(at);
        if (!last && at > from) window.drop(from, at);
        if (at == end) break;
      }
    });
  }

 private:
  CodeTable scripts_;
};

class AutomatonSplit final : public Step {
 public:
  explicit AutomatonSplit(const Image& image) : behavior_(image), automaton_(image) {}

  bool takes_any_bytes() const override { return automaton_.is_bytewise(); }
  bool splits_characters() const override { return automaton_.is_bytewise(); }

  void apply(Workbench& bench) const override {
    bench.window.for_each_open_piece([&](size_t begin, size_t end) {
      bench.counters[Counters::kAutomatonBytes] += end - begin;
      Delimiter delimiter(behavior_, bench.window, begin, end);
      automaton_.find_all(bench.window.slice(begin, end), delimiter);
      delimiter.finish();
    });
  }

 private:
  SplitBehavior behavior_;
  Automaton automaton_;
};

class MatcherSplit final : public Step {
 public:
  MatcherSplit(const Image& image, Matcher matcher)
      : behavior_(image), matcher_(std::move(matcher)) {}

  bool takes_any_bytes() const override { return matcher_.is_bytewise; }
  bool splits_characters() const override { return matcher_.is_bytewise; }

  void apply(Workbench& bench) const override {
    bench.window.for_each_open_piece([&](size_t begin, size_t end) {
      bench.counters[Counters::kBacktrackingBytes] += end - begin;
      Delimiter delimiter(behavior_, bench.window, begin, end);
      for (const auto& [start, stop] : matcher_.find(bench.window.slice(begin, end))) {
        delimiter.match(start, stop);
      }
      delimiter.finish();
    });
  }

 private:
  SplitBehavior behavior_;
  Matcher matcher_;
};

}  // namespace

StepPointer grammar_step(const Image& image, const Kernels& kernels) {
  return std::make_unique<GrammarSplit>(image, kernels);
}

StepPointer class_split_step(const Image& image, const Kernels& kernels) {
  return std::make_unique<ClassSplit>(image, kernels);
}

StepPointer script_split_step(const Image& image) { return std::make_unique<ScriptSplit>(image); }

StepPointer automaton_step(const Image& image) { return std::make_unique<AutomatonSplit>(image); }

StepPointer matcher_step(const Image& image, Matcher matcher) {
  return std::make_unique<MatcherSplit>(image, std::move(matcher));
}

}  // namespace bitmill
