// Replaces characters one by one, whatever stands around them.
#include "tokenizer/steps/rewriter.h"
#include "tokenizer/text/char_finder.h"
#include "tokenizer/text/strings.h"
#include "tokenizer/trie/trie.h"

namespace bitmill {
namespace {

class MapChars final : public Step {
 public:
  MapChars(const Image& image, const Kernels& kernels)
      : kernels_(kernels),
        strings_(image.section("strings"), kernels),
        actions_(image.section("actions")),
        listed_(image.section("listed"), strings_.size()),
        ascii_(image.array<u8>("ascii")),
        translated_(image.data<u8>("translated", 32)) {
    check_table(strings_.size() > 0, "strings");
    check_table(ascii_.empty() || (ascii_.size() == 128 && std::ranges::max(ascii_) < 0x80),
                "ascii");
  }

  void apply(Workbench& bench) const override {
    Window& window = bench.window;
    const bool found = bench.find(kernels_, actions_);
    if (!ascii_.empty()) {
      window.for_each_open_piece([&](size_t begin, size_t end) {
        kernels_.translate_ascii({&window.text[begin], end - begin}, ascii_.data(), translated_);
      });
    }
    if (!found) return;

    const u8* const text = window.text.data();
    const CodeTable actions = actions_.table;
    const Bytes common = strings_[0];
    rewrite(bench, [&](size_t, size_t end, auto& out) {
      out.for_each_unread(bench.candidates, end, [&](size_t at) {
        out.keep(at);
        const u8 action =
            text[at] < 0x80 ? actions.ascii()[text[at++]] : actions[utf8::read(text, at)];
        const Bytes character(text + out.at(), text + at);
        if (action == kCommon) {
          out.put(common);
        } else if (action == kPad) {
          out.put(common);
          out.put(character);
          out.put(common);
        } else if (action == kListed) {
          put_listed(character, out);
        } else if (action == kBytewise) {
          for (const u8& byte : character) put_listed({&byte, 1}, out);
        }
        out.skip(at);
      });
    });
  }

 private:
  enum Action : u8 {
    kKeep,
    kDrop,
    kCommon,    // becomes the first string
    kPad,       // gets that string on both sides
    kListed,    // becomes the string that is listed for it
    kBytewise,  // and here each of its bytes does
  };

  void put_listed(Bytes key, auto& out) const {
    if (const u32 index = listed_.find(key); index != Trie::kNone) out.put(strings_[index]);
  }

  const Kernels& kernels_;
  Strings strings_;
  CharFinder actions_;
  Trie listed_;
  Bytes ascii_;           // if not empty, what ASCII without an action becomes, in place
  const u8* translated_;  // the set of bytes that this changes
};

}  // namespace

StepPointer map_chars_step(const Image& image, const Kernels& kernels) {
  return std::make_unique<MapChars>(image, kernels);
}

}  // namespace bitmill
