// The loops that are compiled once for each instruction set. Unless one says otherwise, its text
// is valid UTF-8 with kSlack readable bytes after it, and its output has kSlack bytes to spare.
#pragma once

#include <string>

#include "core/bitset.h"
#include "tokenizer/text/text.h"

namespace bitmill {

class Bpe;
class IndexedMerges;
class SafeCuts;
class WordEncoder;
struct CharFinder;
struct GrammarClasses;
struct Window;
struct Word;
struct Worker;

enum class Grammar : u8 { kGpt2, kCl100k, kO200k, kDeepSeek };

struct GrammarRules {
  Grammar grammar;
  bool single_digits;         // a number is cut after each digit, not each third
  bool whole_trailing_space;  // whitespace that ends the text is one piece, newlines or not
  bool long_s;                // where case does not count, ſ is an s
  bool suffixes;              // o200k: a word takes the contraction after it
};

struct Utf8Survey {
  size_t valid;       // bytes before the first character that is not valid
  size_t characters;  // this and `ceiling` are meaningful only if all bytes are valid
  u32 ceiling;        // the least of 0x7F, 0xFF, 0xFFFF and 0x10FFFF that no character is above
};

// Latin-1, UCS-2 or UCS-4 to UTF-8, reading nothing past the text. Returns the size. Surrogate
// pairs are joined, and a lone surrogate becomes U+FFFD.
using ToUtf8 = size_t(Text text, u8* to);

// Validates and measures UTF-8. The text may be any bytes.
using SurveyUtf8 = Utf8Survey(Bytes text);

// Writes exactly `to.size()` characters, of which none may be above U+FFFF.
using ToUcs2 = void(Bytes text, std::span<u16> to);

// Sets a bit for each position whose byte is in one set and whose next byte is in another, and
// returns whether there is any. `sets` is the two sets, as Block::in_set takes them.
using FindBytePairs = bool(Bytes text, const u8* sets, BitSet& found);

// Sets a bit for each byte of the characters that a finder seeks, and returns whether there is any.
using FindChars = bool(const CharFinder& finder, Bytes text, BitSet& found);

// Replaces each ASCII byte by its entry in `table`. `changed` is the set of those that differ.
using TranslateAscii = void(std::span<u8> text, const u8* table, const u8* changed);

// Starts pieces around the characters whose bytes are in `matches`; SplitBehavior has `joins`.
using SplitAtChars = void(const u8* joins, const BitSet& matches, Window& window);

// Sets the starts of the pieces that a grammar makes of window.text[begin, end), which is one open
// piece, or several with boundaries between them.
using SplitByGrammar = void(const GrammarRules& rules, const GrammarClasses& classes,
                            Window& window, size_t begin, size_t end, Buffer<u8>& scratch);

// Sets a bit for each safe cut within a window's open pieces, and returns their number.
using FindCuts = size_t(const SafeCuts& table, const Window& window, BitSet& cuts);

// Appends the ids of the pieces in the worker's window.
using EmitIds = void(const WordEncoder& encoder, Worker& worker, Buffer<u32>& ids);

// Separates the ids of texts that shared a window. In `joined`, kNoId follows each text's ids. This
// appends each text's ids to `ids`, between `prefix` and `suffix`, and writes where it ends to
// `ends`. Returns false unless there are exactly `ends.size()` texts.
using SeparateTexts = bool(std::span<const u32> joined, std::span<const u32> prefix,
                           std::span<const u32> suffix, Buffer<u32>& ids, std::span<i64> ends);

// Encodes words of at most kLockstepSymbols bytes by merging.
using MergeBytes = void(const Bpe& bpe, std::span<Word* const> words);
inline constexpr size_t kLockstepSymbols = 62;

// Merges words of at most kLockstepSymbols symbols. Each word's `ids` holds its symbols, before and
// after.
using MergeSymbols = void(const IndexedMerges& merges, std::span<Word* const> words);

struct Kernels {
  ToUtf8* to_utf8;
  SurveyUtf8* survey_utf8;
  ToUcs2* to_ucs2;
  FindBytePairs* find_byte_pairs;
  FindChars* find_chars;
  TranslateAscii* translate_ascii;
  SplitAtChars* split_at_chars;
  SplitByGrammar* split_by_grammar;  // null without vectors, where an automaton is faster
  FindCuts* find_cuts;
  EmitIds* emit_ids;
  SeparateTexts* separate_texts;
  MergeBytes* merge_bytes;
  MergeSymbols* merge_symbols;

  // `instruction_set` is one of instruction_sets().
  static const Kernels& of(const std::string& instruction_set);
};

}  // namespace bitmill
