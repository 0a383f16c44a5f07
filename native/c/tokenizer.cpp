// Opens tokenizers, and looks up their tokens.
#include "c/tokenizer.h"

namespace c = bitmill::c;

namespace {

int64_t id_or_absent(std::optional<uint32_t> id) { return id ? int64_t{*id} : -1; }

}  // namespace

bitmill_status bitmill_tokenizer_open(const char* path, bitmill_tokenizer** tokenizer,
                                      bitmill_error** error) {
  return c::give(tokenizer, "tokenizer", error,
                 [&] { return std::make_unique<bitmill_tokenizer>(c::OwnedImage::read(path)); });
}

bitmill_status bitmill_tokenizer_from_memory(const void* image, size_t size,
                                             bitmill_tokenizer** tokenizer, bitmill_error** error) {
  return c::give(tokenizer, "tokenizer", error, [&] {
    return std::make_unique<bitmill_tokenizer>(c::OwnedImage::copy(image, size));
  });
}

void bitmill_tokenizer_free(bitmill_tokenizer* tokenizer) { delete tokenizer; }

size_t bitmill_vocab_size(const bitmill_tokenizer* tokenizer) {
  return tokenizer ? tokenizer->model.decoder().size() : 0;
}

int64_t bitmill_bos_id(const bitmill_tokenizer* tokenizer) {
  return tokenizer ? id_or_absent(tokenizer->model.bos_id) : -1;
}

int64_t bitmill_eos_id(const bitmill_tokenizer* tokenizer) {
  return tokenizer ? id_or_absent(tokenizer->model.eos_id) : -1;
}

int64_t bitmill_pad_id(const bitmill_tokenizer* tokenizer) {
  return tokenizer ? id_or_absent(tokenizer->model.pad_id) : -1;
}

bitmill_status bitmill_token_to_id(const bitmill_tokenizer* tokenizer, bitmill_text token,
                                   int64_t* id, bitmill_error** error) {
  return c::guard(error, [&] {
    c::required(id, "id") = -1;
    *id = id_or_absent(c::model_of(tokenizer).lexicon().id_of(c::view(token, "token")));
  });
}

bitmill_status bitmill_id_to_token(const bitmill_tokenizer* tokenizer, uint32_t id,
                                   bitmill_string** token, bitmill_error** error) {
  return c::give(token, "token", error, [&]() -> std::unique_ptr<bitmill_string> {
    const auto found = c::model_of(tokenizer).lexicon().token_of(id);
    if (!found) return nullptr;
    bitmill::Buffer<bitmill::u8> text;
    text.append(*found);
    return std::make_unique<bitmill_string>(std::move(text));
  });
}

bitmill_status bitmill_token_bytes(const bitmill_tokenizer* tokenizer, uint32_t id,
                                   bitmill_string** bytes, bitmill_error** error) {
  return c::give(bytes, "bytes", error, [&]() -> std::unique_ptr<bitmill_string> {
    const int64_t ids[]{id};
    bitmill::Buffer<bitmill::u8> found;
    if (!c::model_of(tokenizer).decoder().decode(ids, {}, found)) return nullptr;
    return std::make_unique<bitmill_string>(std::move(found));
  });
}

const char* bitmill_string_data(const bitmill_string* string) {
  return string ? reinterpret_cast<const char*>(string->bytes.data()) : nullptr;
}

size_t bitmill_string_size(const bitmill_string* string) {
  return string ? string->bytes.size() : 0;
}

void bitmill_string_free(bitmill_string* string) { delete string; }
