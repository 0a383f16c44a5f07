#include "c/tokenizer.h"

struct bitmill_stream : bitmill::saved::Detokenizer::Stream {
  using Stream::Stream;
};

namespace bitmill::c {
namespace {

DecodeOptions decode_options(uint32_t flags) {
  check_flags(flags, BITMILL_SKIP_SPECIAL_TOKENS | BITMILL_SKIP_UNKNOWN_IDS);
  return {(flags & BITMILL_SKIP_SPECIAL_TOKENS) != 0, (flags & BITMILL_SKIP_UNKNOWN_IDS) != 0};
}

// The text is empty after a failure, and its data is never null.
template <class Release>
bitmill_status lend_text(bitmill_text* text, bitmill_error** error, Release release) {
  return guard(error, [&] {
    required(text, "text") = {"", 0};
    const std::string_view released = saved::chars_of(release());
    if (!released.empty()) *text = {released.data(), released.size()};
  });
}

}  // namespace
}  // namespace bitmill::c

namespace c = bitmill::c;

bitmill_status bitmill_decode(const bitmill_tokenizer* tokenizer, const uint32_t* ids,
                              size_t id_count, uint32_t flags, bitmill_string** text,
                              bitmill_error** error) {
  return c::give(text, "text", error, [&] {
    const auto given = c::array(ids, id_count, "ids");
    const auto options = c::decode_options(flags);
    return std::make_unique<bitmill_string>(
        c::model_of(tokenizer).detokenizer().decode(given, options));
  });
}

bitmill_status bitmill_stream_new(const bitmill_tokenizer* tokenizer, const uint32_t* prompt,
                                  size_t prompt_count, const bitmill_text* stops, size_t stop_count,
                                  uint32_t flags, bitmill_stream** stream, bitmill_error** error) {
  return c::give(stream, "stream", error, [&] {
    const auto ids = c::array(prompt, prompt_count, "prompt");
    const auto options = c::decode_options(flags);
    std::vector<std::string_view> strings;
    for (const bitmill_text stop : c::array(stops, stop_count, "stops")) {
      strings.push_back(c::view(stop, "a stop string"));
    }
    return std::make_unique<bitmill_stream>(c::model_of(tokenizer).detokenizer(), ids, strings,
                                            options);
  });
}

bitmill_status bitmill_stream_push(bitmill_stream* stream, uint32_t id, bitmill_text* text,
                                   bitmill_error** error) {
  return c::lend_text(text, error, [&] { return c::required(stream, "stream").push(id); });
}

bitmill_status bitmill_stream_flush(bitmill_stream* stream, bitmill_text* text,
                                    bitmill_error** error) {
  return c::lend_text(text, error, [&] { return c::required(stream, "stream").flush(); });
}

size_t bitmill_stream_stopped(const bitmill_stream* stream) {
  return stream && stream->stopped() ? *stream->stopped() + 1 : 0;
}

void bitmill_stream_free(bitmill_stream* stream) { delete stream; }
