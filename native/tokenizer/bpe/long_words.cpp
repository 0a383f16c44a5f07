#include "tokenizer/bpe/long_words.h"

namespace bitmill {

std::span<const LongWordMerger::Token> LongWordMerger::merge(Bytes word) {
  size_t stretch_size = 1024;
  last_stretch_ = {};
  tokens_.reuse(word.size());
  for (size_t done = 0; done < word.size();) {
    const Bytes stretch = word.subspan(done, std::min(stretch_size, word.size() - done));
    const std::vector<Token>& tokens = merge_stretch(stretch);
    if (done > 0 && !holds(stretch.data(), tokens_.view().back(), tokens.front())) {
      const size_t back_to = done - std::min(done, stretch_size);
      while (done > back_to) done -= tokens_.pop().size;
      stretch_size *= 2;
      continue;
    }
    const bool last = done + stretch.size() == word.size();
    const size_t trusted = last ? word.size() : done + stretch_size * 3 / 4;
    auto end = tokens.begin();
    while (done < trusted) done += end++->size;
    tokens_.append({tokens.begin(), end});
  }
  return tokens_.view();
}

const std::vector<LongWordMerger::Token>& LongWordMerger::merge_stretch(Bytes stretch) {
  if (!same_bytes(stretch, last_stretch_)) {
    last_tokens_ = &stretches_.merge(stretch, [&](u32 a, u32 b) { return pairs_.find(a, b); });
    last_stretch_ = stretch;
  }
  return *last_tokens_;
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
