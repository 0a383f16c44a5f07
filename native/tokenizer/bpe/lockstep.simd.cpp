// The kernels that merge words in lockstep, starting from their bytes or from any symbols.
#include "tokenizer/bpe/lockstep.h"

#include "tokenizer/bpe/bpe.h"

BITMILL_KERNEL_BEGIN
namespace {

using ByteLockstep = Lockstep<RankedMerges, Word>;

// Half of a Russian word's merges only put its letters together. Such a merge can be made at once
// if no better one could take either byte away first.
void join_characters(const Bpe& bpe, ByteLockstep& lockstep, ByteLockstep::State& state) {
  const u8* const bytes = state.owner->bytes.data();
  const size_t size = state.owner->bytes.size();
  const simd::Block block(bytes);
  const u64 firsts = block.at_least(0xC0) & ~block.at_least(0xE0) & low_bits(size - 1);
  if (!firsts) return;
  u64 joined = 0;
  for_each_bit(firsts, [&](size_t i) {
    const u32 merged = state.merges[i + 1] >> 6;
    const u32 left = i > 0 ? bpe.rivals[load<u16>(bytes + i - 1)] : kNoMerge;
    const u32 right = i + 2 < size ? bpe.rivals[load<u16>(bytes + i + 1)] : kNoMerge;
    const bool safe = merged < std::min({left, right, bpe.orderly_below});
    state.symbols[i + 1] ^= (state.symbols[i + 1] ^ merged) & -u32{safe};
    state.merges[i + 2] |= -u32{safe};
    joined |= u64{safe} << (i + 1);
  });
  state.alive ^= joined << 1;
  lockstep.ask(state, joined | (state.alive & joined >> 1),
               [&](size_t lane) { return lane + 1 + (joined >> lane & 1); });
}

// With only a few words, each round would wait for memory. Most first merges join two bytes, so
// this prefetches the pairs that any such merge would go on to look up.
void fetch_first_pairs(const PairTable& pairs, const ByteLockstep::State& state, size_t size) {
  const auto merged = [&](size_t lane) { return state.merges[lane] >> 6; };
  for (size_t lane = 1; lane < size; ++lane) {
    if (lane > 1) prefetch(pairs.slot(pair_of(state.symbols[lane - 1], merged(lane))));
    if (lane + 2 <= size) prefetch(pairs.slot(pair_of(merged(lane), state.symbols[lane + 2])));
    if (lane + 2 < size) prefetch(pairs.slot(pair_of(merged(lane), merged(lane + 2))));
  }
}

}  // namespace

[[gnu::flatten]] void merge_bytes(const Bpe& bpe, std::span<Word* const> words) {
  ByteLockstep lockstep(bpe.merges);
  for (Word* const& word : words) {
    const u8* const bytes = word->bytes.data();
    const size_t size = word->bytes.size();
    ByteLockstep::State& state = lockstep.add(*word, size);
    for (size_t i = 0; i < size; ++i) {
      state.symbols[i + 1] = bytes[i];
      state.merges[i + 1] = bpe.byte_pairs[load<u16>(bytes + i)] << 6 | static_cast<u32>(i + 1);
    }
    state.merges[size] = ~u32{0};
    if (words.size() <= 2) fetch_first_pairs(bpe.merges.pairs, state, size);
    join_characters(bpe, lockstep, state);
    if (!lockstep.is_full() && &word != &words.back()) continue;
    lockstep.finish([&](const ByteLockstep::State& done, u64 lanes) {
      u32* to = done.owner->ids;
      for_each_bit(lanes, [&](size_t lane) { *to++ = bpe.id_of(done.symbols[lane]); });
      done.owner->count = std::popcount(lanes);
      done.owner->starts = lanes >> 1;
    });
  }
}

[[gnu::flatten]] void merge_symbols(const IndexedMerges& merges, std::span<Word* const> words) {
  Lockstep<IndexedMerges, Word> lockstep(merges);
  for (Word* const& word : words) {
    auto& state = lockstep.add(*word, word->count);
    std::copy_n(word->ids, word->count, state.symbols + 1);
    lockstep.ask(state, low_bits(word->count) & ~u64{1}, [](size_t lane) { return lane + 1; });
    if (!lockstep.is_full() && &word != &words.back()) continue;
    lockstep.finish([](const auto& done, u64 lanes) {
      u32* to = done.owner->ids;
      for_each_bit(lanes, [&](size_t lane) { *to++ = done.symbols[lane]; });
      done.owner->count = std::popcount(lanes);
      done.owner->starts = lanes >> 1;
    });
  }
}

BITMILL_KERNEL_END
