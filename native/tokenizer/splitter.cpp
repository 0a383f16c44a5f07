#include "tokenizer/splitter.h"

#include <numeric>

namespace bitmill {
namespace {

enum class StepKind : u8 {
  kAddedTokens,
  kAutomaton,
  kCharMap,
  kClassSplit,
  kGrammar,
  kMapChars,
  kMarks,
  kMatcher,
  kMetaspace,
  kPrepend,
  kReplace,
  kReplaceByMatcher,
  kScriptSplit,
  kStrip,
};

// Takes the matcher that it needs, if any, from the front of `matchers`.
StepPointer make_step(const Image& image, const Kernels& kernels,
                      std::span<const Matcher>& matchers) {
  const auto next_matcher = [&] {
    check_table(!matchers.empty(), "matchers");
    return std::exchange(matchers, matchers.subspan(1)).front();
  };
  switch (image.scalar<StepKind>("kind")) {
    case StepKind::kAddedTokens:
      return added_tokens_step(image, kernels);
    case StepKind::kAutomaton:
      return automaton_step(image);
    case StepKind::kCharMap:
      return char_map_step(image, kernels);
    case StepKind::kClassSplit:
      return class_split_step(image, kernels);
    case StepKind::kGrammar:
      return kernels.split_by_grammar ? grammar_step(image, kernels) : nullptr;
    case StepKind::kMapChars:
      return map_chars_step(image, kernels);
    case StepKind::kMarks:
      return marks_step(image, kernels);
    case StepKind::kMatcher:
      return matcher_step(image, next_matcher());
    case StepKind::kMetaspace:
      return metaspace_step(image, kernels);
    case StepKind::kPrepend:
      return prepend_step(image, kernels);
    case StepKind::kReplace:
      return replace_step(image, kernels);
    case StepKind::kReplaceByMatcher:
      return replace_step(image, kernels, next_matcher());
    case StepKind::kScriptSplit:
      return script_split_step(image);
    case StepKind::kStrip:
      return strip_step(image);
  }
  throw FormatError("the compiled tables name an unknown kind of step");
}

void number_characters(Workbench& bench) {
  const Bytes text = bench.window.text.view();
  u32* const sources = bench.window.sources.reuse(text.size() + 1);
  u32 last = 0;
  if (bench.window.is_ascii) {
    std::iota(sources, sources + text.size(), 0);
    last = static_cast<u32>(text.size() - 1);
  } else {
    sources[0] = 0;
    for (size_t at = 1; at < text.size(); ++at)
      sources[at] = last += !utf8::is_continuation(text[at]);
  }
  sources[text.size()] = last;
  bench.characters_before += std::exchange(bench.characters, last + 1);
}

}  // namespace

Splitter::Splitter(const Image& image, const Kernels& kernels, std::span<const Matcher> matchers,
                   size_t window_size)
    : kernels_(kernels),
      seams_(image.section("seams")),
      window_size_(window_size),
      takes_any_bytes_(image.scalar<bool>("takes_any_bytes")),
      gives_any_bytes_(takes_any_bytes_) {
  for (size_t index = 0, count = image.scalar("steps"); index < count; ++index) {
    const Image tables = image.section("step" + std::to_string(index));
    StepPointer step = make_step(tables, kernels, matchers);
    if (!step) continue;
    index += tables.scalar("replaces", count);  // a grammar stands in for the steps that follow it
    check_table(!gives_any_bytes_ || step->takes_any_bytes(), "steps");
    gives_any_bytes_ |= step->splits_characters();
    // A rewritten window knows only its first text's origin.
    if (step->reads_origin() && std::ranges::any_of(steps_, &Step::rewrites)) {
      shares_windows_ = false;
    }
    steps_.push_back(std::move(step));
  }
}

void Splitter::prepare(Text part, size_t offset, Workbench& bench) const {
  Window::check_size(part.size);
  Window& window = bench.window;
  Buffer<u8>& text = window.text;
  text.clear();
  append(part, text);
  const size_t valid =
      part.form == Text::Form::kUtf8 ? kernels_.survey_utf8(text.view()).valid : text.size();
  window.is_utf8 = valid == text.size();
  if (!window.is_utf8 && !takes_any_bytes_) {
    throw InputError("invalid UTF-8 at byte " + std::to_string(offset + valid) +
                     "; convert the text from its real encoding");
  }
  window.is_ascii = part.form == Text::Form::kAscii;
  window.start_whole();
  run_steps(offset, bench);
}

size_t Splitter::count_sharing(std::span<const Text> texts) const {
  size_t count = 0;
  for (size_t size = 0; shares_windows_ && count < texts.size(); ++count) {
    if ((size += texts[count].size + 1) > window_size_) break;
  }
  return count;
}

bool Splitter::prepare_shared(std::span<const Text> texts, Workbench& bench) const {
  constexpr size_t kAhead = 8;
  Window& window = bench.window;
  Buffer<u8>& text = window.text;
  text.clear();
  window.settled.resize(texts.size());
  bool is_ascii = true, is_checked = true;
  for (size_t i = 0; i < texts.size(); ++i) {
    if (i + kAhead < texts.size()) prefetch(texts[i + kAhead].data);
    append(texts[i], text);
    const u32 end = static_cast<u32>(text.size());
    window.settled[i] = {end, end + 1, kNoId};
    text.push(0);
    is_ascii &= texts[i].form == Text::Form::kAscii;
    is_checked &= texts[i].form != Text::Form::kUtf8;
  }
  if (!is_checked) {
    const Utf8Survey survey = kernels_.survey_utf8(text.view());
    if (survey.valid < text.size()) return false;
    is_ascii = survey.ceiling < 0x80;
  }
  window.is_utf8 = true;
  window.is_ascii = is_ascii;
  window.start_at_settled();
  run_steps(0, bench);
  return true;
}

void Splitter::append(Text part, Buffer<u8>& text) const {
  if (part.form == Text::Form::kAscii || part.form == Text::Form::kUtf8) {
    text.append({part.units<u8>(), part.size});
  } else {
    text.advance(kernels_.to_utf8(part, text.room(4 * part.size)));
  }
}

void Splitter::run_steps(size_t offset, Workbench& bench) const {
  Window& window = bench.window;
  ++bench.counters[Counters::kWindows];
  window.continued = offset > 0;
  window.given_size = window.text.size();
  window.origin = window.continued ? 0 : utf8::width(window.text[0]);
  if (bench.tracks) number_characters(bench);
  for (const StepPointer& step : steps_) step->apply(bench);
}

}  // namespace bitmill
