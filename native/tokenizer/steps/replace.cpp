// Replaces the matches of a pattern by one string.
#include "tokenizer/split/automaton.h"
#include "tokenizer/steps/rewriter.h"
#include "tokenizer/text/strings.h"

namespace bitmill {
namespace {

class Replace final : public Step {
 public:
  Replace(const Image& image, const Kernels& kernels, Matcher matcher)
      : content_(Strings::one(image.section("content"), kernels)), matcher_(std::move(matcher)) {}

  void apply(Workbench& bench) const override {
    rewrite(bench, [&](size_t begin, size_t end, auto& out) {
      for (const auto& [start, stop] : matcher_.find(bench.window.slice(begin, end))) {
        out.keep(begin + start);
        out.skip(begin + stop);
        out.put_after(content_);
      }
    });
  }

 private:
  Bytes content_;
  Matcher matcher_;
};

}  // namespace

StepPointer replace_step(const Image& image, const Kernels& kernels, Matcher matcher) {
  if (!matcher.find) {
    const Automaton automaton(image);
    matcher.is_bytewise = automaton.is_bytewise();
    matcher.find = [automaton](Bytes text) {
      MatchList matches;
      automaton.find_all(text, matches);
      return std::move(matches.spans);
    };
  }
  check_table(!matcher.is_bytewise, "bytewise");
  return std::make_unique<Replace>(image, kernels, std::move(matcher));
}

}  // namespace bitmill
