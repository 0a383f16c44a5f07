#pragma once

#include "saved/string_table.h"
#include "tokenizer/decoder.h"
#include "tokenizer/kernels.h"
#include "tokenizer/text/text_stream.h"

namespace bitmill::saved {

// Decodes ids to text. Where Python would run the decoders' rules, this reads the tables that
// compiler/standalone.py has made of them.
class Detokenizer {
 public:
  Detokenizer(const Image& image, const Decoder& decoder, const Kernels& kernels);

  // The result is valid UTF-8.
  Buffer<u8> decode(std::span<const u32> ids, DecodeOptions options) const;

  // Decodes ids as they arrive, as Python's DecodeStream does. A result is valid until the next
  // call.
  class Stream;

 private:
  enum Trait : u8 {
    kKnown = 1,
    kSpecial = 2,
    kByte = 4,      // such as <0x0A>
    kEndsWord = 8,  // its last byte is a space, which shows only if another token follows
  };

  // What the ids so far mean for the next.
  struct State {
    bool is_at_start = true;
    bool began_outside_table = false;
    bool owes_space = false;
  };

  u8 traits_of(u32 id) const { return id < traits_.size() ? traits_[id] : 0; }
  bool is_shown(u32 id, DecodeOptions options) const;
  bool is_utf8(Bytes bytes) const { return kernels_.survey_utf8(bytes).valid == bytes.size(); }

  // Appends bytes, which may be invalid. If an id is unknown it throws, and `state` is unchanged.
  void append(std::span<const u32> ids, DecodeOptions options, State& state, Buffer<u8>& to) const;
  void append_first(u32 id, DecodeOptions options, State& state, Buffer<u8>& to) const;
  void append_later(std::span<const u32> ids, size_t from, DecodeOptions options,
                    Buffer<u8>& to) const;

  // Decodes with the model's rule for each run of byte tokens that is not valid.
  Buffer<u8> decode_by_runs(std::span<const u32> ids, DecodeOptions options) const;
  void append_run(Bytes run, Buffer<u8>& to) const;

  const Decoder& decoder_;
  const Kernels& kernels_;
  Bytes traits_;  // by id
  // The ids whose text at the start is not the end of their usual one, in order, and those texts.
  std::span<const u32> first_ids_;
  StringTable firsts_;
  Bytes trimmed_;     // what the whole text loses if it begins with that
  bool keeps_valid_;  // whether an invalid run keeps its valid characters
  bool has_byte_tokens_, has_word_ends_;
};

class Detokenizer::Stream {
 public:
  Stream(const Detokenizer& detokenizer, std::span<const u32> prompt,
         std::span<const std::string_view> stops, DecodeOptions options);

  Bytes push(u32 id);
  Bytes flush();
  std::optional<size_t> stopped() const { return text_.stopped(); }

 private:
  const Detokenizer& detokenizer_;
  DecodeOptions options_;
  State state_;
  Buffer<u8> bytes_;
  TextStream text_;
};

}  // namespace bitmill::saved
