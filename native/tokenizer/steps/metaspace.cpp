// Writes a marker where words start, and may begin a piece at each.
#include "tokenizer/steps/rewriter.h"
#include "tokenizer/text/char_finder.h"
#include "tokenizer/text/strings.h"

namespace bitmill {
namespace {

class Metaspace final : public Step {
 public:
  Metaspace(const Image& image, const Kernels& kernels)
      : kernels_(kernels),
        roles_(image.section("roles")),
        marker_(Strings::one(image.section("marker"), kernels)),
        prepends_(image.scalar<Prepends>("prepends")),
        splits_(image.scalar<bool>("splits")) {}

  bool reads_origin() const override { return prepends_ == Prepends::kFirst; }

  void apply(Workbench& bench) const override {
    const Window& window = bench.window;
    const u8* const text = window.text.data();
    kernels_.find_chars(roles_, window.text.view(), bench.candidates);
    const CodeTable roles = roles_.table;
    const Bytes marker = marker_;
    const bool splits = splits_;
    auto settled = window.settled.begin();
    const auto begins_text = [&](size_t begin) {
      while (settled != window.settled.end() && settled->end < begin) ++settled;
      return begin < window.origin ||
             (settled != window.settled.end() && settled->end == begin && settled->is_boundary());
    };

    rewrite(bench, [&](size_t begin, size_t end, auto& out) {
      const size_t start = out.written().size();
      bool owes_marker =
          prepends_ == Prepends::kAlways || (prepends_ == Prepends::kFirst && begins_text(begin));
      const auto mark = [&] {
        if (splits) out.start_piece();
        out.put(marker);
        owes_marker = false;
      };
      const auto keep_word = [&](size_t until) {
        if (owes_marker && until > out.at()) mark();
        out.keep(until);
      };
      out.for_each_unread(bench.candidates, end, [&](size_t at) {
        keep_word(at);
        if ((text[at] < 0x80 ? roles.ascii()[text[at++]] : roles[utf8::read(text, at)]) ==
            kMarker) {
          mark();
        } else {
          owes_marker |= out.written().size() > start;
        }
        out.skip(at);
      });
      keep_word(end);
    });
  }

 private:
  enum Role : u8 {
    kMarker = 1,  // becomes the marker
    kSeparator,   // is dropped, and the next word gets a marker unless it has one
  };
  enum class Prepends : u8 { kNever, kFirst, kAlways };

  const Kernels& kernels_;
  CharFinder roles_;
  Bytes marker_;
  Prepends prepends_;
  bool splits_;
};

}  // namespace

StepPointer metaspace_step(const Image& image, const Kernels& kernels) {
  return std::make_unique<Metaspace>(image, kernels);
}

}  // namespace bitmill
