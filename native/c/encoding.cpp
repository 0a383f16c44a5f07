#include "c/tokenizer.h"

struct bitmill_batch : bitmill::saved::BatchWithOffsets {};

namespace bitmill::c {
namespace {

EncodeOptions encode_options(const saved::FullTokenizer& model, uint32_t flags) {
  constexpr uint32_t kParsing = BITMILL_PARSE_SPECIAL_TOKENS | BITMILL_NO_PARSE_SPECIAL_TOKENS;
  check_flags(flags, BITMILL_NO_ADD_SPECIAL_TOKENS | kParsing);
  if ((flags & kParsing) == kParsing) {
    throw ArgumentError(
        "BITMILL_PARSE_SPECIAL_TOKENS and BITMILL_NO_PARSE_SPECIAL_TOKENS contradict each other");
  }
  EncodeOptions options = model.usual_options();
  if (flags & BITMILL_NO_ADD_SPECIAL_TOKENS) options.add_special_tokens = false;
  if (flags & kParsing) options.parse_special_tokens = flags & BITMILL_PARSE_SPECIAL_TOKENS;
  return options;
}

Text text_to_encode(bitmill_text text) {
  return {view(text, "a text").data(), text.size, Text::Form::kUtf8};
}

std::vector<Text> texts_to_encode(const bitmill_text* texts, size_t count) {
  const auto given = array(texts, count, "texts");
  std::vector<Text> found(count);
  std::ranges::transform(given, found.begin(), text_to_encode);
  return found;
}

std::unique_ptr<bitmill_batch> batch_of(const saved::FullTokenizer& model,
                                        std::span<const Text> texts, uint32_t flags,
                                        size_t threads) {
  const EncodeOptions options = encode_options(model, flags & ~uint32_t{BITMILL_OFFSETS});
  return std::make_unique<bitmill_batch>(
      bitmill_batch{flags & BITMILL_OFFSETS
                        ? model.encode_with_offsets(texts, options, threads)
                        : saved::BatchWithOffsets{model.encode(texts, options, threads), {}}});
}

}  // namespace
}  // namespace bitmill::c

namespace c = bitmill::c;

bitmill_status bitmill_encode(const bitmill_tokenizer* tokenizer, bitmill_text text, uint32_t flags,
                              bitmill_batch** batch, bitmill_error** error) {
  return c::give(batch, "batch", error, [&] {
    const bitmill::Text texts[]{c::text_to_encode(text)};
    return c::batch_of(c::model_of(tokenizer), texts, flags, 1);
  });
}

bitmill_status bitmill_encode_batch(const bitmill_tokenizer* tokenizer, const bitmill_text* texts,
                                    size_t text_count, uint32_t flags, size_t threads,
                                    bitmill_batch** batch, bitmill_error** error) {
  return c::give(batch, "batch", error, [&] {
    const auto& model = c::model_of(tokenizer);
    const auto given = c::texts_to_encode(texts, text_count);
    return c::batch_of(model, given, flags, c::thread_count(threads));
  });
}

bitmill_status bitmill_count(const bitmill_tokenizer* tokenizer, const bitmill_text* texts,
                             size_t text_count, uint32_t flags, size_t threads, uint64_t* counts,
                             bitmill_error** error) {
  return c::guard(error, [&] {
    const auto& model = c::model_of(tokenizer);
    const auto options = c::encode_options(model, flags);
    const auto results = c::array(counts, text_count, "counts");
    const auto given = c::texts_to_encode(texts, text_count);
    std::ranges::copy(model.count(given, options, c::thread_count(threads)), results.begin());
  });
}

size_t bitmill_batch_text_count(const bitmill_batch* batch) {
  return batch ? batch->starts.size() - 1 : 0;
}

size_t bitmill_batch_id_count(const bitmill_batch* batch) { return batch ? batch->ids.size() : 0; }

const uint32_t* bitmill_batch_ids(const bitmill_batch* batch) {
  return batch ? batch->ids.data() : nullptr;
}

const uint64_t* bitmill_batch_starts(const bitmill_batch* batch) {
  return batch ? reinterpret_cast<const uint64_t*>(batch->starts.data()) : nullptr;
}

const uint64_t* bitmill_batch_offsets(const bitmill_batch* batch) {
  return batch ? reinterpret_cast<const uint64_t*>(batch->offsets.data()) : nullptr;
}

void bitmill_batch_free(bitmill_batch* batch) { delete batch; }
