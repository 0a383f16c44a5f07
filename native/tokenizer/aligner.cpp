#include "tokenizer/aligner.h"

namespace bitmill {

// Encodes one window, and gives each token its offsets and the number of its piece (its "word").
//
// The walk moves through the ids and the window's text together: each token covers the next bytes,
// as many as its size without its affixes. `sources_` then maps its first and last byte to
// characters of the caller's text. Throughout:
//   - The ids in [id_, last_) are not laid yet, and `offsets_` and `words_` point at the results
//     for `*id_`. Each token that is laid advances all three.
//   - Every token covers at least one byte, so `sources_[end - 1]` is within the text.
//   - The results are written into the buffers' spare room, and count only once they are advanced.
//     So a failed `lay_all` leaves nothing to undo but the ids and `word_`.
class Aligner::Walk {
 public:
  Walk(const Aligner& aligner, Worker& worker, Aligned& to, i64 first_word)
      : aligner_(aligner),
        worker_(worker),
        window_(worker.bench.window),
        to_(to),
        word_(first_word) {}

  // Returns the number of the next word.
  i64 run() {
    const size_t first = to_.ids.size();
    const i64 first_word = word_;
    aligner_.encoder_.emit(worker_, to_.ids);
    point_at(first, first);
    const bool is_plain = !window_.has_dropped && !aligner_.word_prefix_ && !aligner_.part_prefix_;
    if (!(is_plain ? lay_all<true>() : lay_all<false>())) {
      word_ = first_word;
      to_.ids.truncate(first);
      lay_one_by_one();
    }
    to_.words.advance(to_.ids.size() - to_.words.size());
    to_.offsets.advance(2 * to_.ids.size() - to_.offsets.size());
    return word_;
  }

 private:
  // Lays all tokens in one pass, and returns whether they cover the text exactly. An ordinary token
  // takes no unpredictable branch. These hold at the top of the outer loop:
  //   - `at` is the first byte that is neither covered by a token nor dropped.
  //   - `settled` is the first settled piece that has not been laid.
  //   - `word_` is the number of the last token's piece, or one less than the window's first.
  //   - If `end` is above `at`, it is the end of the piece that holds `at`. Otherwise it is stale.
  template <bool IsPlain>
  bool lay_all() {
    const Bytes sizes = aligner_.sizes_;
    const u64* const starts = window_.starts.words();
    const size_t size = window_.text.size();
    const size_t prefixes[]{aligner_.part_prefix_, aligner_.word_prefix_};
    const size_t least_irregular = aligner_.suffix_ ? 0 : kOneUnit;
    const auto kept = [&](size_t from) {
      return !IsPlain && window_.has_dropped ? window_.dropped.next_clear(from) : from;
    };
    auto settled = window_.settled.begin();
    size_t at = kept(0);
    size_t end = 0;  // cached, so that a piece with many irregular tokens is searched only once
    for (--word_; id_ != last_ && at < size; at = kept(at)) {
      // A store through a member might change any other, so the inner loop works on copies.
      const size_t limit = settled == window_.settled.end() ? size : settled->begin;
      const u32 *id = id_, *const last = last_, *const sources = sources_;
      i64 *offsets = offsets_, *words = words_, word = word_;
      for (const i64 base = base_; id != last && at < limit; ++id, offsets += 2) {
        const bool is_first = test_bit(starts, at);
        const size_t own = *id < sizes.size() ? sizes[*id] : size_t{kWholePiece};
        const size_t prefix = IsPlain ? 0 : prefixes[is_first];
        if (own >= least_irregular || own <= prefix || at + own - prefix > limit) break;
        offsets[0] = base + sources[at];
        at += own - prefix;
        offsets[1] = base + sources[at - 1] + 1;
        *words++ = word += is_first;
        at = kept(at);
      }
      id_ = id, offsets_ = offsets, words_ = words, word_ = word;
      if (id_ == last_ || at >= size) break;
      if (at > limit) return false;

      const bool is_first = test_bit(starts, at);
      word_ += is_first;
      if (at == limit) {
        write(at, settled->end);
        at = settled++->end;
      } else {
        if (end <= at) end = window_.starts.next(at + 1, size);
        const size_t stop = lay_token(at, end, prefixes[is_first]);
        if (stop > end && stop != end + aligner_.suffix_) return false;
        at = std::min(stop, end);
      }
    }
    ++word_;
    return id_ == last_ && at == size;
  }

  // Encodes and lays each piece by itself. This is the fallback for when the model drops text,
  // since the sizes then do not show which tokens belong to which piece.
  void lay_one_by_one() {
    const auto lay_new = [&](size_t count, auto lay_them) {
      point_at(to_.ids.size() - count, to_.words.size());
      lay_them();
      ++word_;
      to_.words.advance(count);
      to_.offsets.advance(2 * count);
    };
    Window whole = std::move(window_);
    window_ = Window();
    whole.for_each_piece(
        [&](size_t begin, size_t end) {
          window_.text.clear();
          window_.text.append(whole.slice(begin, end));
          window_.start_whole();
          window_.is_utf8 = whole.is_utf8;
          const size_t before = to_.ids.size();
          aligner_.encoder_.emit(worker_, to_.ids);
          read_from(whole);
          lay_new(to_.ids.size() - before,
                  [&] { aligner_.unit_is_byte_ ? lay_spelled(begin, end) : lay_rest(begin, end); });
        },
        [&](const Settled& piece) {
          to_.ids.push(piece.id);
          read_from(whole);
          lay_new(1, [&] { write(piece.begin, piece.end); });
        });
    window_ = std::move(whole);
  }

  void read_from(const Window& window) {
    text_ = window.text.data();
    sources_ = window.sources.data();
  }

  void point_at(size_t first_id, size_t first_place) {
    id_ = to_.ids.data() + first_id;
    last_ = to_.ids.data() + to_.ids.size();
    words_ = to_.words.room(to_.ids.size() - first_place);
    offsets_ = to_.offsets.room(2 * (to_.ids.size() - first_place));
  }

  void write(size_t begin, size_t end) {
    offsets_[0] = base_ + sources_[begin];
    offsets_[1] = base_ + sources_[end - 1] + 1;
    offsets_ += 2;
    *words_++ = word_;
    ++id_;
  }

  // Lays all remaining tokens over the piece [at, end).
  void lay_rest(size_t at, size_t end) {
    for (size_t prefix = aligner_.word_prefix_; id_ != last_; prefix = aligner_.part_prefix_) {
      at = std::min(at, end - 1);
      if (const size_t stop = end_of_last_unknown(at, end)) {
        write(at, stop);
        at = stop;
      } else {
        at = lay_token(at, end, prefix);
      }
    }
  }

  // If the next token is a run of unknown text and only ordinary tokens follow it, returns the
  // run's end, which their sizes determine. Otherwise returns 0.
  size_t end_of_last_unknown(size_t at, size_t end) const {
    if (size_of(*id_) != kUnknownRun || aligner_.part_prefix_ || aligner_.suffix_) return 0;
    for (const u32 id : std::span(id_ + 1, last_)) {
      if (size_of(id) >= kOneUnit || at + size_of(id) >= end) return 0;
      end -= size_of(id);
    }
    return end;
  }

  size_t size_of(u32 id) const {
    return id < aligner_.sizes_.size() ? aligner_.sizes_[id] : size_t{kWholePiece};
  }

  // Returns where the token stops, which may be past the end of its piece.
  size_t lay_token(size_t at, size_t end, size_t prefix) {
    const size_t size = size_of(*id_);
    if (size >= kOneUnit) return lay_irregular(static_cast<Kind>(size), at, end, prefix);
    const size_t stop = at + std::max(size, prefix + 1) - prefix;
    write(at, std::min(stop, end));
    return stop;
  }

  // tokenizers measures a byte by its character in the byte-level alphabet, which shows only after
  // a byte has been dropped.
  void lay_spelled(size_t at, size_t end) {
    const auto width = [](u8 byte) { return byte > ' ' && byte < 0x7F ? 1 : 2; };
    for (i64 within = 0; id_ != last_;) {
      const size_t begin = at;
      for (const u8 byte : aligner_.spelling(*id_)) within += width(byte);
      while (at + 1 < end && within > width(text_[at])) within -= width(text_[at++]);
      write(begin, at + 1);
      if (at + 1 < end && within == width(text_[at])) within -= width(text_[at++]);
    }
  }

  size_t lay_irregular(Kind kind, size_t at, size_t end, size_t prefix) {
    const auto next_unit = [&](size_t from) {
      return std::min(end, from + (aligner_.unit_is_byte_ ? 1 : utf8::width(text_[from])));
    };
    const Bytes spelling = aligner_.spelling(*id_);
    size_t stop = end;
    if (kind == kLong) {
      stop = at + std::max(spelling.size(), prefix + 1) - prefix;
    } else if (kind == kOneUnit) {
      stop = is_at(spelling, at, end) ? at + spelling.size() : next_unit(at);
    } else if (kind == kUnknownRun) {
      stop = is_at(spelling, at, end) ? at + spelling.size() : next_unit(at);
      while (stop < end) {
        const bool is_spelled = is_at(spelling, stop, end);
        if (!is_spelled && id_ + 1 < last_ && begins_at(id_[1], stop, end)) break;
        stop = is_spelled ? stop + spelling.size() : next_unit(stop);
      }
    } else if (kind == kByteOfRun && is_at(spelling, at, end)) {
      stop = at + spelling.size();
    } else if (kind == kByteOfRun) {  // each byte has the span of the whole run
      stop = at + 1;
      while (stop < end && id_ + (stop - at) < last_ && is_byte(id_[stop - at], stop, end)) ++stop;
      for (size_t more = stop - at - 1; more; --more) write(at, stop);
    }
    write(at, std::min(stop, end));
    return stop;
  }

  bool is_byte(u32 id, size_t at, size_t end) const {
    return size_of(id) == kByteOfRun && !is_at(aligner_.spelling(id), at, end);
  }

  bool is_at(Bytes spelling, size_t at, size_t end) const {
    return !spelling.empty() && spelling.size() <= end - at &&
           same_bytes(spelling, {text_ + at, spelling.size()});
  }

  // Whether the text at `at` spells `id`, as a token that is not the first of its piece.
  bool begins_at(u32 id, size_t at, size_t end) const {
    Bytes spelling = aligner_.spelling(id);
    spelling = spelling.subspan(std::min(spelling.size(), aligner_.part_prefix_));
    const bool may_be_last = spelling.size() == end - at + aligner_.suffix_;
    return is_at(may_be_last ? spelling.first(end - at) : spelling, at, end);
  }

  const Aligner& aligner_;
  Worker& worker_;
  Window& window_;
  Aligned& to_;
  const u8* text_ = window_.text.data();
  const u32* sources_ = window_.sources.data();
  const i64 base_ = worker_.bench.characters_before;
  i64 word_;
  const u32 *id_, *last_;
  i64 *offsets_, *words_;
};

Aligner::Aligner(const Image& image, const Encoder& encoder)
    : encoder_(encoder),
      sizes_(image.array<u8>("sizes")),
      spellings_(image.array<u8>("spellings")),
      starts_(image.starts("starts", spellings_.size())),
      word_prefix_(image.scalar("word_prefix", 1 << 16)),
      part_prefix_(image.scalar("part_prefix", 1 << 16)),
      suffix_(image.scalar("suffix", 1 << 16)),
      unit_is_byte_(image.scalar<bool>("unit_is_byte")),
      has_seams_in_words_(image.scalar<bool>("has_seams_in_words")) {
  check_table(starts_.size() == sizes_.size() + 1, "starts");
}

void Aligner::align(Text text, bool parse_special_tokens, bool finds_added_tokens, Aligned& to,
                    Poll& poll) const {
  const Encoder::Loan worker(encoder_);
  Workbench& bench = worker->bench;
  const Workbench::Tracking tracking(bench, finds_added_tokens);
  bench.parse_special_tokens = parse_special_tokens;
  i64 word = 0;
  const auto walk = [&] {
    word = Walk(*this, *worker, to, word).run();
    if (text.size > encoder_.task_size()) poll();
  };
  if (!has_seams_in_words_) {
    encoder_.splitter().for_each_window(text, 0, text.size, bench, walk);
  } else if (text.size) {
    encoder_.splitter().prepare(text, 0, bench);
    walk();
  }
  to.ends.push(static_cast<i64>(to.ids.size()));
}

Aligned Aligner::align_batch(std::span<const Text> texts, bool parse_special_tokens, size_t threads,
                             Poll poll) const {
  std::vector<size_t> firsts{0};
  for (size_t index = 0, size = 0; index < texts.size(); ++index) {
    size += texts[index].size + 32;
    if (size < encoder_.task_size() && index + 1 < texts.size()) continue;
    firsts.push_back(index + 1);
    size = 0;
  }
  std::vector<Aligned> parts(threads == 1 ? 1 : std::max<size_t>(firsts.size() - 1, 1));
  const auto run_task = [&](size_t task, size_t thread) {
    Poll own = thread ? Poll([] {}) : poll;
    for (size_t index = firsts[task]; index < firsts[task + 1]; ++index) {
      try {
        align(texts[index], parse_special_tokens, true, parts[threads == 1 ? 0 : task], own);
      } catch (const InputError& error) {
        throw InputError("text " + std::to_string(index) + ": " + error.what());
      }
    }
  };
  run_in_parallel(firsts.size() - 1, threads, run_task, poll);

  Aligned& all = parts[0];
  for (Aligned& part : std::span(parts).subspan(1)) {
    for (const i64 end : part.ends.view()) all.ends.push(end + static_cast<i64>(all.ids.size()));
    all.ids.append(part.ids.view());
    all.offsets.append(part.offsets.view());
    all.words.append(part.words.view());
    part = Aligned();
  }
  return std::move(all);
}

}  // namespace bitmill
