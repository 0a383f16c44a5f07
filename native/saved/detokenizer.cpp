#include "saved/detokenizer.h"

namespace bitmill::saved {
namespace {

constexpr u8 kReplacement[]{0xEF, 0xBF, 0xBD};

InputError unknown_id(u32 id, size_t position) {
  return InputError("id " + std::to_string(id) + " is not in the vocabulary (at position " +
                    std::to_string(position) +
                    "); decode with the tokenizer that made it, or skip unknown ids");
}

// The kernels want an address, even for no bytes.
Buffer<u8> buffer_for(size_t count) {
  Buffer<u8> buffer;
  buffer.room(count);
  return buffer;
}

Buffer<u8> mended(Bytes bytes) {
  Buffer<u8> text;
  Utf8Mender mender;
  mender.push(bytes, text);
  mender.flush(text);
  return text;
}

}  // namespace

Detokenizer::Detokenizer(const Image& image, const Decoder& decoder, const Kernels& kernels)
    : decoder_(decoder),
      kernels_(kernels),
      traits_(image.array<u8>("traits")),
      first_ids_(image.array<u32>("first_ids")),
      firsts_(image.section("firsts")),
      trimmed_(image.array<u8>("trimmed")),
      keeps_valid_(image.scalar<bool>("keeps_valid")) {
  check_table(first_ids_.size() == firsts_.size() && std::ranges::is_sorted(first_ids_), "firsts");
  u8 all = 0;
  for (const u8 traits : traits_) all |= traits;
  has_byte_tokens_ = all & kByte;
  has_word_ends_ = all & kEndsWord;
}

Buffer<u8> Detokenizer::decode(std::span<const u32> ids, DecodeOptions options) const {
  Buffer<u8> bytes = buffer_for(4 * ids.size());
  State state;
  append(ids, options, state, bytes);
  if (has_byte_tokens_) {
    if (!state.began_outside_table && is_utf8(bytes.view())) return bytes;
    bytes = decode_by_runs(ids, options);
  }
  return is_utf8(bytes.view()) ? std::move(bytes) : mended(bytes.view());
}

bool Detokenizer::is_shown(u32 id, DecodeOptions options) const {
  const u8 traits = traits_of(id);
  return traits & kKnown && !(traits & kSpecial && options.skip_special_tokens);
}

void Detokenizer::append(std::span<const u32> ids, DecodeOptions options, State& state,
                         Buffer<u8>& to) const {
  State next = state;
  size_t at = 0;
  for (; at < ids.size() && next.is_at_start; ++at) {
    if (!traits_of(ids[at]) && !options.skip_unknown_ids) throw unknown_id(ids[at], at);
    append_first(ids[at], options, next, to);
  }
  if (next.owes_space) to.push(' ');
  append_later(ids, at, options, to);
  if (has_word_ends_) {
    size_t end = ids.size();
    while (end > 0 && !is_shown(ids[end - 1], options)) --end;
    if (end > 0) next.owes_space = traits_of(ids[end - 1]) & kEndsWord;
    if (next.owes_space && to.size()) to.truncate(to.size() - 1);
  }
  state = next;
}

void Detokenizer::append_first(u32 id, DecodeOptions options, State& state, Buffer<u8>& to) const {
  const i64 ids[]{id};
  Buffer<u8> own;
  Decoder::Start start;
  decoder_.decode(ids, options, own, start);
  state.is_at_start = !start.is_over();
  if (start.is_in_table()) return to.append(own.view().subspan(start.dropped()));

  const auto found = std::ranges::lower_bound(first_ids_, id);
  check_table(found != first_ids_.end() && *found == id, "first_ids");
  to.append(firsts_[found - first_ids_.begin()]);
  state.began_outside_table = true;
}

void Detokenizer::append_later(std::span<const u32> ids, size_t from, DecodeOptions options,
                               Buffer<u8>& to) const {
  i64 wide[512];
  for (size_t count; from < ids.size(); from += count) {
    count = std::min(ids.size() - from, std::size(wide));
    std::copy_n(&ids[from], count, wide);
    const size_t taken = decoder_.decode({wide, count}, options, to);
    if (taken < count) throw unknown_id(ids[from + taken], from + taken);
  }
}

Buffer<u8> Detokenizer::decode_by_runs(std::span<const u32> ids, DecodeOptions options) const {
  Buffer<u8> text = buffer_for(4 * ids.size()), run = buffer_for(0);
  State state{.is_at_start = trimmed_.empty()};  // a trim follows the reading of the runs
  for (const u32& id : ids) {
    if (!is_shown(id, options)) continue;
    const bool is_byte = traits_of(id) & kByte;
    if (!is_byte) {
      append_run(run.view(), text);
      run.clear();
    }
    append({&id, 1}, {false, true}, state, is_byte ? run : text);
  }
  append_run(run.view(), text);
  if (!chars_of(text.view()).starts_with(chars_of(trimmed_))) return text;
  std::memmove(text.data(), text.data() + trimmed_.size(), text.size() - trimmed_.size());
  text.truncate(text.size() - trimmed_.size());
  return text;
}

void Detokenizer::append_run(Bytes run, Buffer<u8>& to) const {
  if (run.empty() || is_utf8(run)) return to.append(run);
  while (!run.empty()) {
    const Bytes character = run.first(std::min(utf8::width(run[0]), run.size()));
    const bool is_kept = keeps_valid_ && is_utf8(character);
    to.append(is_kept ? character : Bytes(kReplacement));
    run = run.subspan(is_kept ? character.size() : 1);
  }
}

Detokenizer::Stream::Stream(const Detokenizer& detokenizer, std::span<const u32> prompt,
                            std::span<const std::string_view> stops, DecodeOptions options)
    : detokenizer_(detokenizer), options_(options) {
  for (const std::string_view stop : stops) {
    if (chars_of(mended(bytes_of(stop)).view()) != stop) {
      throw InputError("a stop string is not valid UTF-8");
    }
    text_.add_stop(bytes_of(stop));
  }
  try {
    Buffer<u8> bytes;
    detokenizer_.append(prompt, options_, state_, bytes);
    text_.skip(bytes.view());
  } catch (const InputError& error) {
    throw InputError(std::string("the prompt: ") + error.what());
  }
}

Bytes Detokenizer::Stream::push(u32 id) {
  bytes_.clear();
  detokenizer_.append({&id, 1}, options_, state_, bytes_);
  return text_.push(bytes_.view());
}

Bytes Detokenizer::Stream::flush() {
  state_ = {};
  return text_.flush();
}

}  // namespace bitmill::saved
