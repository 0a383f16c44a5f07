#include "tokenizer/splitter.h"

namespace bitmill {
namespace {

enum class StepKind : u8 { kAddedTokens, kNfc, kPrefixSpace, kGrammar, kAutomaton, kMatcher };

}  // namespace

Splitter::Splitter(const Image& image, const Kernels& kernels, std::span<const Matcher> matchers,
                   size_t window_size)
    : kernels_(kernels), seams_(image.section("seams")), window_size_(window_size) {
  for (size_t index = 0, count = image.scalar("steps"); index < count; ++index) {
    const Image step = image.section("step" + std::to_string(index));
    switch (step.scalar<StepKind>("kind")) {
      case StepKind::kAddedTokens:
        steps_.push_back(added_tokens_step(step, kernels));
        break;
      case StepKind::kNfc:
        steps_.push_back(nfc_step(step, kernels));
        break;
      case StepKind::kPrefixSpace:
        steps_.push_back(prefix_space_step());
        break;
      case StepKind::kGrammar:  // where it can run, it stands in for the automata that follow it
        if (!kernels.split_by_grammar) break;
        steps_.push_back(grammar_step(step, kernels));
        index += step.scalar("replaces");
        break;
      case StepKind::kAutomaton:
        steps_.push_back(automaton_step(step));
        break;
      case StepKind::kMatcher:
        if (matchers.empty()) throw FormatError("a split pattern needs a backtracking matcher");
        steps_.push_back(matcher_step(step, matchers.front()));
        matchers = matchers.subspan(1);
        break;
    }
  }
}

void Splitter::prepare(Text part, size_t offset, Workbench& bench) const {
  Window::check_size(part.size);
  Buffer<u8>& text = bench.window.text;
  text.clear();
  if (part.form == Text::Form::kAscii || part.form == Text::Form::kUtf8) {
    text.append({part.units<u8>(), part.size});
  } else {
    text.advance(kernels_.to_utf8(part, text.room(4 * part.size)));
  }
  if (part.form == Text::Form::kUtf8) {
    if (const size_t valid = kernels_.survey_utf8(text.view()).valid; valid < text.size()) {
      throw InputError("invalid UTF-8 at byte " + std::to_string(offset + valid) +
                       "; convert the text from its real encoding");
    }
  }
  ++bench.counters[Counters::kWindows];
  bench.window.start_whole();
  for (const StepPointer& step : steps_) step->apply(bench);
}

}  // namespace bitmill
