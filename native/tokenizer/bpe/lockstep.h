// Merges many short words together, one merge each a round. One word's merges form a chain of cache
// misses and unpredictable branches; side by side, the misses overlap and the branches are gone.
#pragma once

#include "core/bitset.h"
#include "core/simd/simd.h"
#include "tokenizer/bpe/pair_table.h"
#include "tokenizer/kernels.h"

BITMILL_KERNEL_BEGIN

// `Merges` has the pair table, and turns a value from it into a `rank` and a `symbol`. If
// `kHoldsRanks` is true, the value is itself both the rank and the symbol.
template <class Merges, class Owner>
class Lockstep {
 public:
  static constexpr size_t kLanes = kLockstepSymbols + 2, kMaxWords = 96;

  // One word. Nothing moves: a merge keeps its left lane and clears the right one's bit in `alive`.
  // The lanes at both ends hold kEdge, so that every token has two neighbours. After "a" and "b" of
  // "abc" have merged:
  //
  //   lane      0       1    2       3   4
  //   symbols   kEdge   ab   stale   c   kEdge
  //   alive     1       1    0       1   1
  struct alignas(64) State {
    u32 merges[kLanes];  // with the next token: rank << 6 | lane, so the least is the best
    i32 symbols[kLanes];
    u32 found[Merges::kHoldsRanks ? 1 : kLanes];  // each pair's value in the pair table
    u64 alive;
    Owner* owner;
  };

  explicit Lockstep(const Merges& merges) : merges_(merges) {}

  bool is_full() const { return count_ == kMaxWords; }

  // Adds a word. The caller fills in its symbols from lane 1 on, and either fills in their merges
  // too or looks them up with `ask`.
  State& add(Owner& owner, size_t size) {
    State& state = states_[count_++];
    std::fill_n(state.merges, kLanes, ~u32{0});
    state.symbols[0] = state.symbols[size + 1] = kEdge;
    state.alive = low_bits(size + 2);
    state.owner = &owner;
    return state;
  }

  // Looks up the merge of each of `lanes` with the token at `next(lane)`.
  template <class Next>
  void ask(State& state, u64 lanes, Next next) {
    if (pending_ + kLanes > std::size(look_ups_)) look_up(std::exchange(pending_, 0));
    LookUp* to = look_ups_ + pending_;
    for_each_bit(lanes, [&](size_t lane) {
      to = add_look_up(to, state, lane, state.symbols[lane], state.symbols[next(lane)]);
    });
    pending_ = to - look_ups_;
  }

  // Calls `done(state, lanes)` for each word, with the lanes of its tokens.
  template <class Done>
  void finish(Done done) {
    for (size_t i = 0; i < count_; ++i) turns_[i].state = &states_[i];
    look_up(std::exchange(pending_, 0));
    for (size_t active = count_; (active = choose(active));) look_up(merge(active));
    for (const State& state : std::span(states_, std::exchange(count_, 0))) {
      done(state, state.alive ^ 1 ^ std::bit_floor(state.alive));
    }
  }

 private:
  static constexpr i32 kEdge = -1;

  struct Turn {
    State* state;
    u32 merge;
  };

  struct LookUp {
    u64 pair;
    State* state;
    u32 lane;
  };

  // The three steps of a round are not inlined, since together they run out of registers.

  // Finds each word's best merge, and drops the words that have none.
  [[gnu::noinline]] size_t choose(size_t active) {
    size_t kept = 0;
    for (size_t i = 0; i < active; ++i) {
      State* const state = turns_[i].state;
      const u32 best = simd::minimum<kLanes>(state->merges);
      turns_[kept] = {state, best};
      kept += best >> 6 != kNoMerge;
    }
    return kept;
  }

  // Makes those merges, and lists the new pairs. Returns their number.
  [[gnu::noinline]] size_t merge(size_t active) {
    const Merges merges = merges_;
    LookUp* to = look_ups_;
    for (const Turn turn : std::span(turns_, active)) {
      State& state = *turn.state;
      const u32 lane = turn.merge & 63;
      const i32 merged = static_cast<i32>(
          merges.symbol(Merges::kHoldsRanks ? turn.merge >> 6 : state.found[lane]));
      const u64 beyond = state.alive & ~u64{1} << lane;
      const u32 absorbed = std::countr_zero(beyond), next = std::countr_zero(beyond & (beyond - 1));
      const u32 previous = 63 - std::countl_zero(state.alive & ((u64{1} << lane) - 1));
      state.alive ^= u64{1} << absorbed;
      state.merges[absorbed] = ~u32{0};
      state.symbols[lane] = merged;
      to = add_look_up(to, state, previous, state.symbols[previous], merged);
      to = add_look_up(to, state, lane, merged, state.symbols[next]);
    }
    return to - look_ups_;
  }

  // A pair with an edge has no merge, and is left off the list.
  static LookUp* add_look_up(LookUp* to, State& state, size_t lane, i64 left, i64 right) {
    const u64 pair = pair_of(left, right);
    state.merges[lane] = ~u32{0};
    *to = {pair, &state, static_cast<u32>(lane)};
    return to + (~pair >> 63);
  }

  // Both loops are short, so that the CPU has the cache misses of many pairs under way at once.
  [[gnu::noinline]] void look_up(size_t count) {
    const Merges merges = merges_;
    const u64* slots[2 * kMaxWords];
    for (size_t i = 0; i < count; ++i) prefetch(slots[i] = merges.pairs.slot(look_ups_[i].pair));
    for (size_t i = 0; i < count; ++i) {
      const auto [pair, state, lane] = look_ups_[i];
      const u32 found = PairTable::read(slots[i], pair);
      state->merges[lane] = merges.rank(found) << 6 | lane;
      if constexpr (!Merges::kHoldsRanks) state->found[lane] = found;
    }
  }

  Merges merges_;
  size_t count_ = 0, pending_ = 0;
  State states_[kMaxWords];
  Turn turns_[kMaxWords];
  LookUp look_ups_[2 * kMaxWords];
};

BITMILL_KERNEL_END
