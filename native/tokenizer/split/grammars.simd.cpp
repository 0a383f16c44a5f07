// The popular split patterns as bit logic, 64 bytes a step. compiler/grammars.py has each pattern
// in full, and chooses a grammar only for a pattern that it proves equivalent.
#include "tokenizer/kernels.h"
#include "tokenizer/split/shared_rules.h"
#include "tokenizer/window.h"

BITMILL_KERNEL_BEGIN
namespace {

class Gpt2 {
 public:
  explicit Gpt2(const GrammarRules& rules) : contractions_(rules) {}

  Verdict split(const Chars& was, const Chars& c, const Chars& next) {
    // ` ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+`
    u64 starts = run_starts(c.letter, was.letter) | run_starts(c.digit, was.digit) |
                 run_starts(c.other(), was.other());
    starts &= ~after(c.space, was.space);

    // `\s+(?!\S)|\s+`
    starts |= run_starts(c.whitespace, was.whitespace);
    starts |= c.whitespace & before(c.solid(), next.solid(), c, next);

    // `'s|'t|'re|'ve|'m|'ll|'d`
    contractions_.find<Contractions::kExactCase>(c, starts);
    return {(starts & ~contractions_.letters) | contractions_.ends};
  }

 private:
  Contractions contractions_;
};

// Llama 3 and Qwen use it too.
class Cl100k {
 public:
  explicit Cl100k(const GrammarRules& rules) : rules_(rules), contractions_(rules) {}

  Verdict split(const Chars& was, const Chars& c, const Chars& next) {
    // ` ?[^\s\p{L}\p{N}]+[\r\n]*`
    const u64 other_starts = run_starts(c.other(), was.other()) & ~after(c.space, was.space);
    tail_ = fill(after(c.other(), was.other()), c.newline, tail_);

    // `[^\r\n\p{L}\p{N}]?\p{L}+`: the character before is a prefix if a piece starts with it.
    const u64 was_prefix = was.blank() | lone_;
    lone_ = spread(other_starts, c, lone_);
    const u64 word_starts =
        run_starts(c.letter, was.letter) & ~after(c.blank() | lone_, was_prefix);

    // `\p{N}{1,3}` or `\p{N}`
    const u64 number_starts =
        rules_.single_digits ? c.digit & ~c.continuation : digits_.starts(c, was);

    // `(?i:'s|'t|'re|'ve|'m|'ll|'d)`
    contractions_.find<Contractions::kAnyCase>(c, other_starts);

    Verdict verdict = whitespace_.split(c, tail_, before(c.solid(), next.solid(), c, next));
    // `\s++$`
    if (rules_.whole_trailing_space) verdict.retracted |= whitespace_.after_indent & ~c.inside;
    verdict.starts |= other_starts | word_starts | number_starts | contractions_.ends;
    return verdict;
  }

 private:
  GrammarRules rules_;
  Contractions contractions_;
  DigitTriples digits_;
  Whitespace whitespace_;
  u64 tail_ = 0;  // newlines that end a piece of punctuation
  u64 lone_ = 0;  // punctuation that starts a piece
};

// Here `letter` includes marks. A letter that is neither `upper` nor `lower` serves as either.
class O200k {
 public:
  explicit O200k(const GrammarRules& rules) : rules_(rules), contractions_(rules) {}

  Verdict split(const Chars& was, const Chars& c, const Chars& next) {
    // ` ?[^\s\p{L}\p{N}]+[\r\n/]*`. A mark is punctuation once such a piece is past being a word's
    // prefix. That decides which newlines and slashes are tails, which decides later marks in turn.
    const u64 after_space = after(c.space, was.space);
    u64 marks = 0, tail, run, punctuation;
    for (;;) {
      tail = fill(c.newline & after(c.other() | marks, was.other() | run_), c.newline | c.slash,
                  tail_);
      const u64 own = c.other() & ~tail;
      const u64 second = own & ~c.continuation & (after(own, punctuation_) | after_space);
      run = fill(second, own | c.mark, run_);
      punctuation = own | run;
      if ((run & c.mark) == marks) break;
      marks = run & c.mark;
    }
    const u64 punctuation_starts = run_starts(punctuation, punctuation_) & ~after_space;
    tail_ = tail, run_ = run, punctuation_ = punctuation;

    // `(?i:'s|'t|'re|'ve|'m|'ll|'d)?`
    contractions_.find<Contractions::kSuffix>(
        c, rules_.suffixes ? after(c.letter & ~marks, word_) : 0);
    const u64 word = c.letter & ~marks & ~contractions_.letters;

    // `[^\r\n\p{L}\p{N}]?` before a word
    const u64 was_prefix = was.blank() | lone_;
    lone_ = spread(punctuation_starts, c, lone_);
    const u64 word_starts = run_starts(word, word_) & ~after(c.blank() | lone_, was_prefix);

    // `UPPER*LOWER+|UPPER+LOWER*`. Capitals start a piece once a lower-case letter has been seen.
    // After caseless letters alone they do so only if they end the word.
    const u64 small = word & ~c.upper;
    const u64 case_starts = word & c.upper & after(small, word_ & ~was.upper);
    const u64 lowered = fill(c.lower, small, lowered_);
    const u64 capitals = fill(case_starts & ~after(lowered, lowered_), word & c.upper, capitals_);
    const u64 word_goes_on = small & after(capitals, capitals_);
    word_ = word, lowered_ = lowered, capitals_ = capitals;

    // `\p{N}{1,3}` or `\p{N}`
    const u64 number_starts =
        rules_.single_digits ? c.digit & ~c.continuation : digits_.starts(c, was);

    Verdict verdict = whitespace_.split(c, tail, before(c.solid(), next.solid(), c, next));
    verdict.starts |= punctuation_starts & ~contractions_.apostrophes;
    verdict.starts |= word_starts | case_starts | number_starts;
    verdict.retracted |= word_goes_on;
    return verdict;
  }

 private:
  GrammarRules rules_;
  Contractions contractions_;
  DigitTriples digits_;
  Whitespace whitespace_;
  u64 tail_ = 0, run_ = 0, punctuation_ = 0, lone_ = 0, word_ = 0, lowered_ = 0, capitals_ = 0;
};

// Three splits in a row: `\p{N}{1,3}`, then runs of CJK, then the branches below within each piece.
// Here `letter` includes marks, and what no branch matches is `rest`.
class DeepSeek {
 public:
  explicit DeepSeek(const GrammarRules&) {}

  Verdict split(const Chars& was, const Chars& c, const Chars& next) {
    const u64 edges = edges_of(c, was), coming_edges = edges_of(next, c);
    const auto joined_to = [edges](u64 mask, u64 was_mask) {
      return after(mask, was_mask) & ~edges;
    };

    // ` ?[\p{P}\p{S}]+[\r\n]*`
    const u64 symbol_starts = c.symbol & ~joined_to(c.symbol | c.space, was.symbol | was.space);
    tail_ = fill(joined_to(c.symbol, was.symbol), c.newline, tail_);

    // `[ASCII punctuation][A-Za-z]+`
    const u64 signs = symbol_starts & c.ascii;
    const u64 name = fill(after(signs, signs_), c.letter & c.ascii, name_);
    const u64 after_name = after(name, name_);
    signs_ = signs, name_ = name;

    // `[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+`
    const u64 word_starts =
        c.letter & ~name & (after_name | ~joined_to(leads_word(c), leads_word(was)));
    const u64 before_word = before(c.letter & ~edges, next.letter & ~coming_edges, c, next);
    const u64 rest_starts = rest(c) & (before_word | ~joined_to(rest(c), rest(was)));

    const u64 last = before(c.solid() & ~edges, next.solid() & ~coming_edges, c, next);
    Verdict verdict = whitespace_.split(c, tail_, last);
    verdict.starts |= digits_.starts(c, was) | symbol_starts | word_starts | rest_starts;
    return verdict;
  }

 private:
  static u64 edges_of(const Chars& c, const Chars& was) {
    return (c.digit ^ after(c.digit, was.digit)) | (c.cjk ^ after(c.cjk, was.cjk));
  }
  static u64 rest(const Chars& c) { return c.other() & ~c.symbol; }
  static u64 leads_word(const Chars& c) { return c.letter | c.blank() | rest(c); }

  DigitTriples digits_;
  Whitespace whitespace_;
  u64 tail_ = 0, signs_ = 0, name_ = 0;
};

template <class Rules>
[[gnu::flatten]] void run(Rules rules, Bytes text, const u8* classes, BitSet& starts, size_t base) {
  Chars was, now(text, classes, 0);
  for (size_t at = 0; at <= text.size(); at += 64) {  // the end is a position too
    const Chars next(text, classes, at + 64);
    // The same rules twice: where every character is one byte, the compiler drops half of them.
    const Verdict verdict = now.continuation | next.continuation
                                ? rules.split(was, now, next)
                                : rules.split(was, now.narrow(), next.narrow());
    starts.merge(base + at, verdict.starts & now.inside);
    for_each_bit(verdict.retracted, [&](size_t i) {
      if (const size_t start = starts.previous(base + at + i); start > base) starts.clear(start);
    });
    was = now;
    now = next;
  }
}

}  // namespace

void split_by_grammar(const GrammarRules& rules, const GrammarClasses& table, Window& window,
                      size_t begin, size_t end, Buffer<u8>& scratch) {
  if constexpr (!simd::kHasVectors) return;  // the automaton is faster there, and runs instead
  const Bytes text = window.slice(begin, end);
  u8* const classes = scratch.reuse(text.size());
  classify(text, table, classes);
  for (auto boundary = std::ranges::lower_bound(window.settled, begin, {}, &Settled::begin);
       boundary != window.settled.end() && boundary->begin < end; ++boundary) {
    classes[boundary->begin - begin] = Chars::kOutside;
  }
  switch (rules.grammar) {
    case Grammar::kGpt2:
      return run(Gpt2(rules), text, classes, window.starts, begin);
    case Grammar::kCl100k:
      return run(Cl100k(rules), text, classes, window.starts, begin);
    case Grammar::kO200k:
      return run(O200k(rules), text, classes, window.starts, begin);
    case Grammar::kDeepSeek:
      return run(DeepSeek(rules), text, classes, window.starts, begin);
  }
}

BITMILL_KERNEL_END
