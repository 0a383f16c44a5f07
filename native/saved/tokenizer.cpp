#include "saved/tokenizer.h"

namespace bitmill::saved {
namespace {

constexpr u64 kTokenizerTables = 2;  // as in tokenizer/compiled.py
constexpr size_t kWindowSize = 16'384, kTaskSize = 65'536, kWordCacheBytes = 16 << 20;

Json without_python_steps(Json compiled) {
  if (compiled["matchers"].items().empty()) return compiled;
  throw FormatError("this tokenizer has a split pattern that runs only in Python");
}

}  // namespace

Tokenizer::Tokenizer(Bytes image, const std::string& instruction_set)
    : file_(image, "tokenizer", kTokenizerTables),
      compiled_(without_python_steps(file_["compiled"])),
      tables_(file_.tables(compiled_["tables"])),
      splitter_(tables_, Kernels::of(instruction_set), {}, kWindowSize),
      encoder_(tables_, splitter_, kWordCacheBytes, kTaskSize),
      decoder_(tables_.section("decoder")),
      parses_special_tokens_(compiled_["parses_special_tokens"].is_true()),
      decodes_(compiled_["decoding"].string() != "tokens") {}

EncodedBatch Tokenizer::encode(std::span<const std::string_view> texts, EncodeOptions options,
                               size_t threads) const {
  std::vector<Text> views;
  for (const auto text : texts) views.push_back({text.data(), text.size(), Text::Form::kUtf8});
  return encoder_.encode_batch(views, options, std::max<size_t>(threads, 1), Poll([] {}));
}

std::string Tokenizer::decode(std::span<const i64> ids, DecodeOptions options) const {
  if (!decodes_) throw FormatError("this tokenizer has a decoder that runs only in Python");
  Buffer<u8> bytes;
  Decoder::Start start;
  if (const size_t taken = decoder_.decode(ids, options, bytes, start); taken < ids.size()) {
    throw InputError("id " + std::to_string(ids[taken]) + " is not in the vocabulary");
  }
  if (!start.is_in_table())
    throw InputError("ids that begin with this token can be decoded only in Python");
  const Bytes text = bytes.view().subspan(start.dropped());
  return {text.begin(), text.end()};
}

}  // namespace bitmill::saved
