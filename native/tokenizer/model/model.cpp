#include "tokenizer/model/model.h"

#include "tokenizer/bpe/bpe.h"

namespace bitmill {
namespace {

enum class Family : u8 { kByteBpe, kCharBpe, kUnigram, kWordPiece, kWordLevel, kLongestMatch };

}  // namespace

ModelPointer make_model(const Image& image, const Kernels& kernels) {
  switch (image.scalar<Family>("family")) {
    case Family::kByteBpe:
      return std::make_unique<Bpe>(image, kernels);
    case Family::kCharBpe:
      return char_bpe_model(image, kernels);
    case Family::kUnigram:
      return unigram_model(image);
    case Family::kWordPiece:
      return word_piece_model(image);
    case Family::kWordLevel:
      return word_level_model(image);
    case Family::kLongestMatch:
      return longest_match_model(image);
  }
  throw FormatError("the compiled tables name an unknown family of models");
}

void throw_unknown(Bytes text) {
  constexpr size_t kShown = 40;
  constexpr const char* kHex = "0123456789abcdef";
  std::string shown;
  for (const u8 byte : text.first(std::min(text.size(), kShown))) {
    shown += byte >= ' ' && byte < 0x7F ? std::string(1, static_cast<char>(byte))
                                        : std::string{'\\', 'x', kHex[byte / 16], kHex[byte % 16]};
  }
  const std::string what =
      text.size() == 1 ? std::string("the byte 0x") + kHex[text[0] / 16] + kHex[text[0] % 16]
                       : "b'" + shown + (text.size() > kShown ? "...'" : "'");
  throw InputError("the vocabulary has no token for " + what +
                   ", which the text holds, and no unknown token");
}

}  // namespace bitmill
