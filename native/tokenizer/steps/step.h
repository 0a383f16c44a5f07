#pragma once

#include <functional>
#include <memory>

#include "core/image.h"
#include "tokenizer/counters.h"
#include "tokenizer/kernels.h"
#include "tokenizer/text/char_finder.h"
#include "tokenizer/window.h"

namespace bitmill {

// One thread's window, and the scratch memory of the steps that work on it.
struct Workbench {
  Window window;
  Window spare;
  BitSet candidates;
  Buffer<u8> scratch;
  Counters counters;
  bool parse_special_tokens = true;
  bool finds_added_tokens = true;

  // Whether the steps maintain `window.sources`. If so, the two counts give the window's start and
  // length in the caller's text.
  bool tracks = false;
  i64 characters_before = 0, characters = 0;

  class Tracking {
   public:
    Tracking(Workbench& bench, bool finds_added_tokens) : bench_(bench) {
      bench.tracks = true;
      bench.finds_added_tokens = finds_added_tokens;
      bench.characters_before = bench.characters = 0;
    }
    ~Tracking() {
      bench_.tracks = false;
      bench_.finds_added_tokens = true;
    }

   private:
    Workbench& bench_;
  };

  // Sets the bits of the finder's characters in `candidates`. Returns false if there are none.
  bool find(const Kernels& kernels, const CharFinder& finder) {
    return (finder.seeks_ascii || !window.is_ascii) &&
           kernels.find_chars(finder, window.text.view(), candidates);
  }

  void trim() {
    window.trim();
    spare.trim();
    candidates.trim();
    scratch.trim();
  }
};

// One stage between the caller's text and the model. It treats each open piece as a text of its
// own.
class Step {
 public:
  virtual ~Step() = default;
  virtual void apply(Workbench& bench) const = 0;

  // Whether the step accepts pieces that are not valid UTF-8, and whether it may create such
  // pieces.
  virtual bool takes_any_bytes() const { return false; }
  virtual bool splits_characters() const { return false; }

  // Whether the step may change the text, and whether it reads the window's `origin`.
  virtual bool rewrites() const { return true; }
  virtual bool reads_origin() const { return false; }
};

using StepPointer = std::unique_ptr<const Step>;

// Finds the spans that a pattern matches, for patterns that the host language must run.
struct Matcher {
  std::function<std::vector<std::pair<size_t, size_t>>(Bytes)> find;
  bool is_bytewise = false;
};

StepPointer added_tokens_step(const Image& image, const Kernels& kernels);
StepPointer automaton_step(const Image& image);
StepPointer char_map_step(const Image& image, const Kernels& kernels);
StepPointer class_split_step(const Image& image, const Kernels& kernels);
StepPointer grammar_step(const Image& image, const Kernels& kernels);
StepPointer map_chars_step(const Image& image, const Kernels& kernels);
StepPointer marks_step(const Image& image, const Kernels& kernels);
StepPointer matcher_step(const Image& image, Matcher matcher);
StepPointer metaspace_step(const Image& image, const Kernels& kernels);
StepPointer prepend_step(const Image& image, const Kernels& kernels);
// Without a matcher, the image holds an automaton.
StepPointer replace_step(const Image& image, const Kernels& kernels, Matcher matcher = {});
StepPointer script_split_step(const Image& image);
StepPointer strip_step(const Image& image);

}  // namespace bitmill
