// Gathers one instruction set's kernels.
#include "core/simd/simd.h"
#include "tokenizer/kernels.h"

namespace bitmill::BITMILL_ISA {

ToUtf8 to_utf8;
SurveyUtf8 survey_utf8;
ToUcs2 to_ucs2;
FindBytePairs find_byte_pairs;
FindChars find_chars;
TranslateAscii translate_ascii;
SplitAtChars split_at_chars;
SplitByGrammar split_by_grammar;
FindCuts find_cuts;
EmitIds emit_ids;
SeparateTexts separate_texts;
MergeBytes merge_bytes;
MergeSymbols merge_symbols;

extern const bitmill::Kernels kKernels{
    .to_utf8 = to_utf8,
    .survey_utf8 = survey_utf8,
    .to_ucs2 = to_ucs2,
    .find_byte_pairs = find_byte_pairs,
    .find_chars = find_chars,
    .translate_ascii = translate_ascii,
    .split_at_chars = split_at_chars,
    .split_by_grammar = simd::kHasVectors ? split_by_grammar : nullptr,
    .find_cuts = find_cuts,
    .emit_ids = emit_ids,
    .separate_texts = separate_texts,
    .merge_bytes = merge_bytes,
    .merge_symbols = merge_symbols,
};

}  // namespace bitmill::BITMILL_ISA
