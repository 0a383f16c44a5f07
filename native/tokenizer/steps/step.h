#pragma once

#include <functional>
#include <memory>

#include "core/image.h"
#include "tokenizer/counters.h"
#include "tokenizer/kernels.h"
#include "tokenizer/window.h"

namespace bitmill {

// One thread's window, and the scratch memory of the steps that work on it.
struct Workbench {
  Window window;
  Window spare;
  BitSet candidates;
  Buffer<u8> classes;
  Counters counters;
  bool parse_special_tokens = true;

  void trim() {
    window.trim();
    spare.trim();
    candidates.trim();
    classes.trim();
  }
};

// One stage between the caller's text and the model. It treats each open piece as a text of its
// own.
class Step {
 public:
  virtual ~Step() = default;
  virtual void apply(Workbench& bench) const = 0;
};

using StepPointer = std::unique_ptr<const Step>;

// Finds the spans that a pattern matches, for patterns that the host language must run.
using Matcher = std::function<std::vector<std::pair<size_t, size_t>>(Bytes)>;

StepPointer added_tokens_step(const Image& image, const Kernels& kernels);
StepPointer nfc_step(const Image& image, const Kernels& kernels);
StepPointer prefix_space_step();
StepPointer grammar_step(const Image& image, const Kernels& kernels);
StepPointer automaton_step(const Image& image);
StepPointer matcher_step(const Image& image, Matcher matcher);

}  // namespace bitmill
