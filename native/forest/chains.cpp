#include "forest/chains.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

namespace bitmill::forest {
namespace {

u64 scrambled(u32 code) {
  const u64 product = (code + 1) * 0x9E3779B97F4A7C15;
  return (product ^ product >> 32) * 0x9E3779B97F4A7C15;
}

// Takes sets from the smallest up. Each chain is listed under the rarest code of its largest set,
// since only a set with that code can go on top of it.
class ChainFinder {
 public:
  ChainFinder(const Sets& sets, size_t attempts)
      : sets_(sets),
        attempts_(attempts),
        frequencies_(sets.code_count),
        last_holder_(sets.code_count, ~u32{0}),
        tops_(sets.code_count),
        found_{std::vector<u32>(sets.size()), std::vector<u32>(sets.size())} {
    for (const u32 code : sets.codes) ++frequencies_[code];
    by_hash_.reserve(sets.size());
  }

  void add(u32 set) {
    Summary summary{.set = set};
    u64 hash = 0;
    u32 rarest = 0;
    for (const u32 code : sets_[set]) {
      if (std::exchange(last_holder_[code], set) == set) continue;
      if (summary.size++ == 0 || frequencies_[code] < frequencies_[rarest]) rarest = code;
      hash += scrambled(code);
      summary.signature |= u64{1} << (scrambled(code) >> 58);
    }
    const auto [twin, is_new] = by_hash_.try_emplace(hash, summary);
    if (!is_new && twin->second.size == summary.size && holds(summary, twin->second)) {
      return place(set, found_.chains[twin->second.set], found_.ranks[twin->second.set]);
    }
    if (!extend(summary)) place(set, chain_count_++, 0);
    tops_[rarest].push_back(summary);
  }

  Chains result() { return std::move(found_); }

 private:
  struct Summary {
    u64 signature = 0;  // a Bloom filter of the codes, with one bit for each
    u32 set, size = 0;
  };

  // Whether `outer`, which must be the set being added, contains `inner`.
  bool holds(const Summary& outer, const Summary& inner) const {
    return (inner.signature & ~outer.signature) == 0 &&
           std::ranges::all_of(sets_[inner.set],
                               [&](u32 code) { return last_holder_[code] == outer.set; });
  }

  bool extend(const Summary& summary) {
    size_t attempts = attempts_;
    for (const u32 code : sets_[summary.set]) {
      std::vector<Summary>& tops = tops_[code];
      for (size_t at = tops.size(); at-- > 0;) {
        if (attempts-- == 0) return false;
        if (!holds(summary, tops[at])) continue;
        place(summary.set, found_.chains[tops[at].set], found_.ranks[tops[at].set] + 1);
        tops[at] = tops.back();
        tops.pop_back();
        return true;
      }
    }
    return false;
  }

  void place(u32 set, u32 chain, u32 rank) {
    found_.chains[set] = chain;
    found_.ranks[set] = rank;
  }

  const Sets& sets_;
  size_t attempts_;
  std::vector<u32> frequencies_, last_holder_;
  std::vector<std::vector<Summary>> tops_;
  std::unordered_map<u64, Summary> by_hash_;
  Chains found_;
  u32 chain_count_ = 0;
};

}  // namespace

Chains find_chains(const Sets& sets, size_t attempts) {
  std::vector<u32> order(sets.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](u32 set) { return sets[set].size(); });
  ChainFinder finder(sets, attempts);
  for (const u32 set : order) finder.add(set);
  return finder.result();
}

}  // namespace bitmill::forest
