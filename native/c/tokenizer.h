// The handles that encoding, decoding and look-ups share.
#pragma once

#include "c/calls.h"
#include "c/owned_image.h"
#include "c/settings.h"
#include "saved/full_tokenizer.h"

struct bitmill_tokenizer {
  explicit bitmill_tokenizer(bitmill::c::OwnedImage owned)
      : image(std::move(owned)), model(image.bytes(), bitmill::c::instruction_set()) {}

  const bitmill::c::OwnedImage image;
  const bitmill::saved::FullTokenizer model;
};

struct bitmill_string {
  explicit bitmill_string(bitmill::Buffer<bitmill::u8> text) : bytes(std::move(text)) {
    *bytes.room(1) = 0;
  }

  bitmill::Buffer<bitmill::u8> bytes;
};

namespace bitmill::c {

inline const saved::FullTokenizer& model_of(const bitmill_tokenizer* tokenizer) {
  return required(tokenizer, "tokenizer").model;
}

}  // namespace bitmill::c
