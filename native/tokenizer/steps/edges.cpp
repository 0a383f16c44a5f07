// The steps that change the ends of each piece.
#include "tokenizer/steps/rewriter.h"
#include "tokenizer/text/code_table.h"
#include "tokenizer/text/strings.h"

namespace bitmill {
namespace {

class Prepend final : public Step {
 public:
  Prepend(const Image& image, const Kernels& kernels)
      : prefix_(Strings::one(image.section("prefix"), kernels)),
        unless_present_(image.scalar<bool>("unless_present")) {}

  void apply(Workbench& bench) const override {
    const Window& window = bench.window;
    if (!unless_present_ && window.continued && window.settled.empty()) return;
    rewrite(bench, [&](size_t begin, size_t end, auto& out) {
      const bool has_it =
          unless_present_
              ? same_bytes(window.slice(begin, std::min(end, begin + prefix_.size())), prefix_)
              : begin == 0 && window.continued;
      if (!has_it) out.put(prefix_);
    });
  }

 private:
  Bytes prefix_;
  bool unless_present_;
};

class Strip final : public Step {
 public:
  explicit Strip(const Image& image)
      : blanks_(image.section("blanks")),
        left_(image.scalar<bool>("left")),
        right_(image.scalar<bool>("right")) {}

  void apply(Workbench& bench) const override {
    const Window& window = bench.window;
    const auto is_blank = [&](u32 code) { return blanks_[code] != 0; };
    rewrite(bench, [&](size_t begin, size_t end, auto& out) {
      const u8* const text = window.text.data();
      if (left_ && !(begin == 0 && window.continued)) {
        out.skip(utf8::skip_forward(text, begin, end, is_blank));
      }
      out.keep(right_ ? utf8::skip_back(text, end, out.at(), is_blank) : end);
      out.skip(end);
    });
  }

 private:
  CodeTable blanks_;
  bool left_, right_;
};

}  // namespace

StepPointer prepend_step(const Image& image, const Kernels& kernels) {
  return std::make_unique<Prepend>(image, kernels);
}

StepPointer strip_step(const Image& image) { return std::make_unique<Strip>(image); }

}  // namespace bitmill
