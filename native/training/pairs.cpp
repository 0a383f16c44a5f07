#include "training/pairs.h"

#include <algorithm>
#include <stdexcept>

namespace bitmill::training {
namespace {

// The last merge's count is seldom below the corpus's size over this many times the merges.
constexpr u64 kFloorDivisor = 128;
constexpr u64 kFloorStep = 8;
constexpr size_t kPlacesAhead = 12;

u64 both(u32 left, u32 right) { return u64{left} << 32 | right; }

}  // namespace

void Pairs::add_word(std::span<const u32> ids, u64 count) {
  if (ids.size() < 2) return;
  const auto [known, is_new] =
      weight_indices_.try_emplace(count, static_cast<u32>(weights_.size()));
  if (is_new) weights_.push_back(count);
  if (ids.size() >= ~u32{0} - cells_.size()) throw std::length_error("the words are too long");
  has_neighbours_.resize(sizes_.size());
  const u32 weight = known->second;
  const std::span<u8> has_neighbours = has_neighbours_;
  Cell* cell = cells_.room(ids.size() + 1);
  for (const u32 id : ids) {
    *cell++ = {id, weight};
    if (id == kGap) continue;
    if (id >= has_neighbours.size()) throw std::out_of_range("an id is outside the table of sizes");
    has_neighbours[id] = true;
  }
  *cell = {kGap, 0};
  cells_.advance(ids.size() + 1);
  occurrences_ += count * ids.size();
}

inline u32 Pairs::after(u32 cell) const {
  const u32 next = cells_[cell + 1].token;
  return cell + (next & kCovered ? next - kCovered : 1);
}

inline u32 Pairs::before(u32 cell) const {
  const u32 previous = cells_[cell - 1].token;
  return cell - (previous & kCovered ? previous - kCovered : 1);
}

// `visit` is expected to look each pair up in `table`.
template <class Visit>
void Pairs::for_each_pair(const PairCounts& table, Visit visit) const {
  for (u32 cell = 0, next; cell + 1 < cells_.size(); cell = next) {
    if (const size_t ahead = cell + kPlacesAhead; ahead + 1 < cells_.size()) {
      table.prefetch(both(cells_[ahead].token, cells_[ahead + 1].token));
    }
    next = after(cell);
    const u32 left = cells_[cell].token, right = cells_[next].token;
    if (left != kGap && right != kGap) visit(both(left, right), cell);
  }
}

void Pairs::count_again() {
  tracked_ = {};
  places_.clear();
  queue_ = {};
  PairCounts all;
  for_each_pair(all, [&](u64 ids, u32 cell) {
    PairCounts::Entry& entry = all.find_or_add(ids);
    entry.count += weights_[cells_[cell].weight];
    ++entry.list;
  });
  std::vector<u32*> next_places;
  for (const auto& [ids, count, places] : all.entries()) {
    if (u32* first = track(ids, count, places)) next_places.push_back(first);
  }
  all = {};
  for_each_pair(tracked_, [&](u64 ids, u32 cell) {
    if (const auto* entry = tracked_.find(ids)) *next_places[entry->list]++ = cell;
  });
}

// Returns the room for the pair's places, or null if it is not worth tracking.
u32* Pairs::track(u64 ids, u64 count, u32 places) {
  if (count < floor_ || u64{sizes_[ids >> 32]} + sizes_[static_cast<u32>(ids)] > longest_) {
    return nullptr;
  }
  tracked_.find_or_add(ids) = {ids, count, static_cast<u32>(places_.size())};
  queue_.push({count, ids});
  return places_.emplace_back(places).data();
}

std::optional<Pairs::Best> Pairs::best() {
  while (!queue_.empty() || floor_ != 1) {
    if (queue_.empty()) {
      const u64 lower = floor_ ? floor_ / kFloorStep : occurrences_ / kFloorDivisor / (merges_ + 1);
      floor_ = std::max<u64>(lower, 1);
      count_again();
      continue;
    }
    const auto [queued, ids] = queue_.top();
    const u64 count = tracked_.find(ids)->count;
    if (count == queued) return Best{static_cast<u32>(ids >> 32), static_cast<u32>(ids), count};
    queue_.pop();
    if (count >= floor_) queue_.push({count, ids});
  }
  return std::nullopt;
}

void Pairs::skip_best() {
  if (best()) queue_.pop();
}

void Pairs::merge_best(u32 id) {
  const std::optional<Best> pair = best();
  if (!pair) throw std::out_of_range("there is no pair left");
  if (id >= kGap) throw std::out_of_range("the id is too large");
  queue_.pop();
  sizes_.resize(std::max(sizes_.size(), size_t{id} + 1));
  sizes_[id] = sizes_[pair->left] + sizes_[pair->right];
  has_neighbours_.resize(sizes_.size());
  neighbour_indices_.resize(2 * sizes_.size());

  const auto places =
      std::exchange(places_[tracked_.find(both(pair->left, pair->right))->list], {});
  for (size_t at = 0; at < places.size() + kPlacesAhead; ++at) {
    if (at < places.size()) {
      __builtin_prefetch(&cells_[places[at] - 1]);
      __builtin_prefetch(&cells_[std::min<size_t>(places[at] + size_t{5}, cells_.size() - 1)]);
    }
    if (at < kPlacesAhead) continue;
    const u32 cell = places[at - kPlacesAhead];
    if (cells_[cell].token != pair->left) continue;
    if (const u32 second = after(cell); cells_[second].token == pair->right) {
      merge_at(cell, second, id);
    }
  }
  settle_neighbours(*pair, id);
  if (has_neighbours_[id]) count_again();  // the token is not new, so older pairs have grown
  has_neighbours_[id] = true;
}

inline void Pairs::merge_at(u32 cell, u32 second, u32 id) {
  const u64 weight = weights_[cells_[cell].weight];
  const u32 previous = before(cell), next = after(second);
  if (const u32 token = cells_[previous].token; token != kGap) {
    Neighbour& earlier = neighbour(2 * token, previous);
    earlier.gained += weight;
    // In "abab", the second merge undoes the pair that the first made with "a".
    const u32 undone = token == id ? neighbour_indices_[2 * cells_[cell].token + 1] : 0;
    if (undone) {
      neighbours_[undone - 1].gained -= weight;
    } else {
      earlier.lost += weight;
    }
  }
  if (const u32 token = cells_[next].token; token != kGap) {
    Neighbour& later = neighbour(2 * token + 1, cell);
    later.gained += weight;
    later.lost += weight;
  }
  cells_[cell].token = id;
  cells_[cell + 1].token = cells_[second].token = cells_[next - 1].token = kCovered | (next - cell);
}

// Also notes that a pair of this neighbour and the new token begins at `cell`.
inline Pairs::Neighbour& Pairs::neighbour(u32 key, u32 cell) {
  u32& index = neighbour_indices_[key];
  if (!index) {
    neighbours_.push_back({key});
    index = static_cast<u32>(neighbours_.size());
  }
  new_places_.push_back({cell, index - 1});
  ++neighbours_[index - 1].places;
  return neighbours_[index - 1];
}

void Pairs::settle_neighbours(const Best& merged, u32 id) {
  const auto pair_of = [](u32 key, u32 left, u32 right) {
    return key % 2 ? both(right, key / 2) : both(key / 2, left);
  };
  for (const Neighbour& each : neighbours_) {
    tracked_.prefetch(pair_of(each.key, merged.left, merged.right));
    if (each.gained >= floor_) tracked_.prefetch(pair_of(each.key, id, id));
  }
  for (Neighbour& each : neighbours_) {
    neighbour_indices_[each.key] = 0;
    if (auto* old = tracked_.find(pair_of(each.key, merged.left, merged.right))) {
      const bool was_candidate = old->count >= floor_;
      old->count -= each.lost;
      if (was_candidate && old->count < floor_) places_[old->list] = std::vector<u32>();
    }
  }
  for (Neighbour& each : neighbours_) {
    each.next_place = track(pair_of(each.key, id, id), each.gained, each.places);
  }
  for (const auto [cell, index] : new_places_) {
    if (u32*& place = neighbours_[index].next_place) *place++ = cell;
  }
  neighbours_.clear();
  new_places_.clear();
}

}  // namespace bitmill::training
