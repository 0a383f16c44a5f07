#include "tokenizer/decoder.h"

namespace bitmill {

size_t Decoder::decode(std::span<const i64> ids, DecodeOptions options, Buffer<u8>& to) const {
  constexpr size_t kRound = 4096, kAhead = 32;
  const std::span<const Spelling> spellings = spellings_;
  const auto known = [&](i64 id) { return static_cast<u64>(id) < spellings.size(); };

  for (size_t at = 0; at < ids.size();) {
    const size_t stop = std::min(ids.size(), at + kRound);
    u8* const start = to.room((stop - at) * sizeof(Spelling));
    u8* next = start;
    for (; at < stop && known(ids[at]) && spellings[ids[at]].kind < kLong; ++at) {
      if (at + kAhead < ids.size()) prefetch_spelling(ids[at + kAhead]);
      const Spelling& spelling = spellings[ids[at]];
      std::memcpy(next, &spelling, sizeof spelling);
      next += spelling.kind;
    }
    to.advance(next - start);
    if (at == stop) continue;

    if (!known(ids[at]) || spellings[ids[at]].kind == kUnknown) {
      if (!options.skip_unknown_ids) return at;
    } else if (const Spelling& far = spellings[ids[at]];
               far.kind == kLong || !options.skip_special_tokens) {
      const size_t offset = load<u32>(far.bytes), size = load<u32>(far.bytes + 4);
      if (offset + size > overflow_.size()) check_table(false, "spellings");
      to.append(overflow_.subspan(offset, size));
    }
    ++at;
  }
  return ids.size();
}

size_t Decoder::decode(std::span<const i64> ids, DecodeOptions options, Buffer<u8>& to,
                       Start& start) const {
  size_t taken = 0;
  for (; start.opening_ == kStillAtStart && taken < ids.size(); ++taken) {
    const size_t before = to.size();
    if (!decode(ids.subspan(taken, 1), options, to)) break;
    start.opening_ = opening(ids[taken], options);
    start.dropped_ =
        start.opening_ == kStillAtStart ? to.size() : std::min(to.size(), before + start.opening_);
  }
  return taken + decode(ids.subspan(taken), options, to);
}

u8 Decoder::opening(i64 id, DecodeOptions options) const {
  const bool listed = static_cast<u64>(id) < std::min(openings_.size(), spellings_.size());
  if (!listed) return openings_.empty() ? 0 : kStillAtStart;
  const bool is_skipped = options.skip_special_tokens && spellings_[id].kind == kSpecial;
  return is_skipped ? u8{kStillAtStart} : openings_[id];
}

}  // namespace bitmill
