// Merges many short words together, one merge each a round. One word's merges form a chain of cache
// misses and unpredictable branches; side by side, the misses overlap and the branches are gone.
#include "core/simd/simd.h"
#include "tokenizer/bpe/bpe.h"

BITMILL_KERNEL_BEGIN
namespace {

class Lockstep {
 public:
  explicit Lockstep(const Bpe& bpe) : bpe_(bpe) {}

  void add(Word& word) {
    const u8* const bytes = word.bytes.data();
    const size_t size = word.bytes.size();
    State& state = states_[count_];
    std::fill_n(state.merges, kLanes, ~u32{0});
    for (size_t i = 0; i < size; ++i) {
      state.symbols[i + 1] = bytes[i];
      state.merges[i + 1] = bpe_.byte_pairs[load<u16>(bytes + i)] << 6 | static_cast<u32>(i + 1);
    }
    state.merges[size] = ~u32{0};
    state.symbols[0] = state.symbols[size + 1] = kEdge;
    state.alive = low_bits(size + 2);
    state.word = &word;
    if (const u64 pairs = two_byte_characters(word.bytes)) join_characters(state, pairs);
    if (++count_ == kMaxWords) finish();
  }

  void finish() {
    for (size_t i = 0; i < count_; ++i) turns_[i].state = &states_[i];
    read_pairs(std::exchange(pending_, 0));
    for (size_t active = count_; (active = choose(active));) {
      merge(active);
      read_pairs(2 * active);
    }
    for (const State& state : std::span(states_, std::exchange(count_, 0))) {
      u32* to = state.word->ids;
      const u64 tokens = state.alive & low_bits(state.word->bytes.size() + 1) & ~u64{1};
      for_each_bit(tokens, [&](size_t lane) { *to++ = bpe_.id_of(state.symbols[lane]); });
      state.word->count = std::popcount(tokens);
    }
  }

 private:
  static constexpr size_t kLanes = kLockstepBytes + 2, kMaxWords = 96;
  static constexpr i32 kEdge = -1;

  // Nothing moves: a merge keeps its left lane and strikes the right one from `alive`. The lanes
  // at both ends hold kEdge, so that every token has two neighbours.
  struct alignas(32) State {
    u32 merges[kLanes];  // with the next token: merged symbol << 6 | lane, so the least is the best
    i32 symbols[kLanes];
    u64 alive;
    Word* word;
  };

  struct Turn {
    State* state;
    u32 merge;
  };

  struct LookUp {
    const u64* slot;
    u64 pair;
    u32* merge;
    u32 lane;
  };

  static u64 two_byte_characters(Bytes word) {
    const simd::Block block(word.data());
    return block.at_least(0xC0) & ~block.at_least(0xE0) & low_bits(word.size() - 1);
  }

  // Half of a Russian word's merges only put its letters together. Such a merge can be made at once
  // if no better one could take either byte away first.
  void join_characters(State& state, u64 firsts) {
    const u8* const bytes = state.word->bytes.data();
    const size_t size = state.word->bytes.size();
    u64 joined = 0;
    for_each_bit(firsts, [&](size_t i) {
      const u32 merged = state.merges[i + 1] >> 6;
      const u32 left = i > 0 ? bpe_.rivals[load<u16>(bytes + i - 1)] : kNoMerge;
      const u32 right = i + 2 < size ? bpe_.rivals[load<u16>(bytes + i + 1)] : kNoMerge;
      const bool safe = merged < std::min({left, right, bpe_.orderly_below});
      state.symbols[i + 1] ^= (state.symbols[i + 1] ^ merged) & -u32{safe};
      state.merges[i + 2] |= -u32{safe};
      joined |= u64{safe} << (i + 1);
    });
    state.alive ^= joined << 1;

    if (pending_ + kLanes > std::size(look_ups_)) read_pairs(std::exchange(pending_, 0));
    const PairTable pairs = bpe_.pairs;
    const u64 before_joined = state.alive & joined >> 1;
    size_t pending = pending_;
    for_each_bit(joined | before_joined, [&](size_t lane) {
      const size_t next = lane + 1 + (joined >> lane & 1);
      look_ups_[pending++] = look_up(pairs, state, lane, state.symbols[lane], state.symbols[next]);
    });
    pending_ = pending;
  }

  // Finds each word's best merge, and drops the words that have none.
  size_t choose(size_t active) {
    size_t kept = 0;
    for (size_t i = 0; i < active; ++i) {
      State* const state = turns_[i].state;
      const u32 best = simd::minimum<kLanes>(state->merges);
      turns_[kept] = {state, best};
      kept += best >> 6 != kNoMerge;
    }
    return kept;
  }

  // Makes those merges, and starts to fetch the two new pairs of each.
  void merge(size_t active) {
    const PairTable pairs = bpe_.pairs;
    for (size_t i = 0; i < active; ++i) {
      State& state = *turns_[i].state;
      const u32 lane = turns_[i].merge & 63;
      const i32 merged = static_cast<i32>(turns_[i].merge >> 6);
      const u64 beyond = state.alive & ~u64{1} << lane;
      const u32 absorbed = std::countr_zero(beyond), next = std::countr_zero(beyond & (beyond - 1));
      const u32 previous = 63 - std::countl_zero(state.alive & ((u64{1} << lane) - 1));
      state.alive ^= u64{1} << absorbed;
      state.merges[absorbed] = ~u32{0};
      state.symbols[lane] = merged;

      look_ups_[2 * i] = look_up(pairs, state, previous, state.symbols[previous], merged);
      look_ups_[2 * i + 1] = look_up(pairs, state, lane, merged, state.symbols[next]);
    }
  }

  static LookUp look_up(const PairTable& pairs, State& state, u32 lane, i64 left, i64 right) {
    u64 pair = pair_of(left, right);
    pair |= static_cast<i64>(pair) >> 63;  // every pair with an edge reads the same slot
    const u64* slot = pairs.slot(pair);
    prefetch(slot);
    return {slot, pair, &state.merges[lane], lane};
  }

  void read_pairs(size_t count) {
    for (const LookUp& look_up : std::span(look_ups_, count)) {
      *look_up.merge = PairTable::read(look_up.slot, look_up.pair) << 6 | look_up.lane;
    }
  }

  const Bpe& bpe_;
  size_t count_ = 0, pending_ = 0;
  State states_[kMaxWords];
  Turn turns_[kMaxWords];
  LookUp look_ups_[2 * kMaxWords];
};

}  // namespace

void merge_in_lockstep(const Bpe& bpe, std::span<Word* const> words) {
  Lockstep lockstep(bpe);
  for (Word* word : words) lockstep.add(*word);
  lockstep.finish();
}

BITMILL_KERNEL_END
