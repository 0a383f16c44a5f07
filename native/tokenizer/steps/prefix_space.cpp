// Puts a space before each piece that does not begin with one.
#include "tokenizer/steps/step.h"

namespace bitmill {
namespace {

class PrefixSpace final : public Step {
 public:
  void apply(Workbench& bench) const override {
    Window& window = bench.window;
    window.rewrite(bench.spare, [&](size_t begin, size_t end, Buffer<u8>& to) {
      if (window.text[begin] != ' ') to.push(' ');
      to.append(window.slice(begin, end));
    });
  }
};

}  // namespace

StepPointer prefix_space_step() { return std::make_unique<PrefixSpace>(); }

}  // namespace bitmill
