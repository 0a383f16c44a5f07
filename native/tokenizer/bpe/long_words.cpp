#include "tokenizer/bpe/long_words.h"

namespace bitmill {

u32* LongWordMerger::merge(Bytes word, u32* to) {
  for (size_t stretch_size = 1024;; stretch_size *= 8) {
    if (u32* end = merge_in_stretches(word, stretch_size, to)) return end;
  }
}

u32* LongWordMerger::merge_in_stretches(Bytes word, size_t stretch_size, u32* to) {
  Bytes
      merged;  // a run of one character repeats its stretch and its joint, which then cost nothing
  std::span<const Token> tokens;
  Token last{};
  for (size_t done = 0; done < word.size();) {
    const Bytes stretch = word.subspan(done, std::min(stretch_size, word.size() - done));
    if (!same_bytes(stretch, merged)) {
      tokens = stretches_.merge(stretch, [&](u32 a, u32 b) { return pairs_.find(a, b); });
      merged = stretch;
    }
    if (done > 0 && !holds(stretch.data(), last, tokens.front())) return nullptr;

    const bool is_final = done + stretch.size() == word.size();
    const size_t trusted = is_final ? word.size() : done + stretch_size * 3 / 4;
    for (auto token = tokens.begin(); done < trusted; done += last.size) {
      last = *token++;
      *to++ = last.symbol;
    }
  }
  return to;
}

bool LongWordMerger::holds(const u8* joint, Token left, Token right) {
  if (pair_of(left.symbol, right.symbol) == last_good_joint_) return true;
  const std::vector<Token>& tokens = joints_.merge({joint - left.size, joint + right.size},
                                                   [&](u32 a, u32 b) { return pairs_.find(a, b); });
  if (tokens.size() != 2 || tokens[0].symbol != left.symbol) return false;
  last_good_joint_ = pair_of(left.symbol, right.symbol);
  return true;
}

}  // namespace bitmill
