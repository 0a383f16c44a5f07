#pragma once

#include "tokenizer/seams.h"
#include "tokenizer/steps/step.h"

namespace bitmill {

// Everything before the model: cuts a text into windows, and each window into pieces.
class Splitter {
 public:
  // `matchers` serve the steps that need one, in order.
  Splitter(const Image& image, const Kernels& kernels, std::span<const Matcher> matchers,
           size_t window_size);
  Splitter(const Splitter&) = delete;

  const Seams& seams() const { return seams_; }
  const Kernels& kernels() const { return kernels_; }

  // Whether the splitter may produce pieces that are not valid UTF-8.
  bool gives_any_bytes() const { return gives_any_bytes_; }

  // Calls `consume()` with each window of text[begin, end) on the bench. Both ends are seams.
  template <class Consume>
  void for_each_window(Text text, size_t begin, size_t end, Workbench& bench,
                       Consume consume) const {
    text.size = end;
    while (begin < end) {
      const size_t seam = seams_.end_of_part(text, begin, window_size_);
      prepare(text.slice(begin, seam), begin, bench);
      consume();
      begin = seam;
    }
  }

  // Puts one window on the bench. `offset` is its place in the text.
  void prepare(Text part, size_t offset, Workbench& bench) const;

  // How many of the first texts can share a window.
  size_t count_sharing(std::span<const Text> texts) const;

  // Puts whole texts on the bench as one window, with a boundary after each. Returns false if any
  // is not valid UTF-8.
  bool prepare_shared(std::span<const Text> texts, Workbench& bench) const;

 private:
  void append(Text part, Buffer<u8>& text) const;
  void run_steps(size_t offset, Workbench& bench) const;

  const Kernels& kernels_;
  Seams seams_;
  std::vector<StepPointer> steps_;
  size_t window_size_;
  bool takes_any_bytes_, gives_any_bytes_;
  bool shares_windows_ = true;
};

}  // namespace bitmill
