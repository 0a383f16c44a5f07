// The three ways to split by a pattern: a bitstream grammar, an automaton, or the host's matcher.
#include "tokenizer/split/automaton.h"
#include "tokenizer/split/delimiter.h"
#include "tokenizer/split/grammar_classes.h"
#include "tokenizer/steps/step.h"

namespace bitmill {
namespace {

class GrammarSplit final : public Step {
 public:
  GrammarSplit(const Image& image, const Kernels& kernels)
      : kernels_(kernels),
        rules_{image.scalar<Grammar>("grammar"), image.scalar<bool>("single_digits"),
               image.scalar<bool>("whole_trailing_space")},
        classes_(image.section("classes")) {}

  void apply(Workbench& bench) const override {
    bench.window.for_each_open_piece([&](size_t begin, size_t end) {
      bench.counters[Counters::kBitstreamBytes] += end - begin;
      kernels_.split_by_grammar(rules_, classes_, bench.window, begin, end, bench.classes);
    });
  }

 private:
  const Kernels& kernels_;
  GrammarRules rules_;
  GrammarClasses classes_;
};

class AutomatonSplit final : public Step {
 public:
  explicit AutomatonSplit(const Image& image) : behavior_(image), automaton_(image) {}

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

  void apply(Workbench& bench) const override {
    bench.window.for_each_open_piece([&](size_t begin, size_t end) {
      bench.counters[Counters::kBacktrackingBytes] += end - begin;
      Delimiter delimiter(behavior_, bench.window, begin, end);
      for (const auto& [start, stop] : matcher_(bench.window.slice(begin, end))) {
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

StepPointer automaton_step(const Image& image) { return std::make_unique<AutomatonSplit>(image); }

StepPointer matcher_step(const Image& image, Matcher matcher) {
  return std::make_unique<MatcherSplit>(image, std::move(matcher));
}

}  // namespace bitmill
