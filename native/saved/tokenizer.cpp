#include "saved/tokenizer.h"

namespace bitmill::saved {
namespace {

// The layouts that this code reads.
constexpr u64 kTokenizerTables = 2, kStandaloneTables = 1;

Json if_readable(Json standalone) {
  const bool is_readable =
      !standalone.is_null() && standalone["version"].number() == kStandaloneTables;
  return is_readable ? standalone : Json();
}

// Sizes never change results, so any will do for an earlier image, which names none.
size_t size_named(const Image& standalone, const std::string& name, size_t otherwise) {
  if (standalone.empty()) return otherwise;
  const size_t size = standalone.scalar("sizes." + name, 1 << 26);
  check_table(size > 0, name);
  return size;
}

Json without_python_steps(Json compiled) {
  if (compiled["matchers"].items().empty()) return compiled;
  throw UnsupportedError("this tokenizer has a split pattern that runs only in Python");
}

}  // namespace

Tokenizer::Tokenizer(Bytes image, const std::string& instruction_set)
    : file_(image, "tokenizer", kTokenizerTables),
      compiled_(without_python_steps(file_["compiled"])),
      standalone_(if_readable(file_["standalone"])),
      tables_(file_.tables(compiled_["tables"])),
      standalone_tables_(standalone_.is_null() ? Image() : file_.tables(standalone_["tables"])),
      splitter_(tables_, Kernels::of(instruction_set), {},
                size_named(standalone_tables_, "window_size", 1 << 14)),
      encoder_(tables_, splitter_, size_named(standalone_tables_, "word_cache_bytes", 1 << 24),
               size_named(standalone_tables_, "task_size", 1 << 16)),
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
  if (!decodes_) throw UnsupportedError("this tokenizer has a decoder that runs only in Python");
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
