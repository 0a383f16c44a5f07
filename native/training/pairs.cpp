#include "training/pairs.h"

#include <algorithm>
#include <stdexcept>

#include "core/parallel.h"

namespace bitmill::training {
namespace {

// The last merge's count is seldom below the corpus's size over this many times the merges.
constexpr u64 kFloorDivisor = 128;
constexpr u64 kFloorStep = 8;
constexpr size_t kPlacesAhead = 12;
constexpr size_t kLongestSearch = 4096;  // for the end of a word
constexpr size_t kLeastShare = 256;      // places that are worth a thread

template <class Task>
void on_threads(size_t threads, Task task) {
  if (threads == 1) return task(0);
  run_in_parallel(threads, threads, [&](size_t part, size_t) { task(part); }, Poll([] {}));
}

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

// Divides a list of ascending cells among threads, so that no two of them have the same word.
// Returns where each part of the list begins, and then its end.
template <class CellAt>
std::vector<u32> Pairs::borders(size_t count, CellAt cell_at) const {
  const size_t parts = std::min(neighbours_.size(), count / kLeastShare);
  std::vector<u32> found{0};
  for (size_t part = 1; part < parts; ++part) {
    size_t at = std::max<size_t>(count * part / parts, found.back());
    if (at == count) break;
    u32 gap = cell_at(at);
    for (size_t tried = 0; tried < kLongestSearch && cells_[gap].token != kGap; ++tried) ++gap;
    if (cells_[gap].token != kGap) continue;
    while (at < count && cell_at(at) < gap) ++at;
    found.push_back(static_cast<u32>(at));
  }
  found.push_back(static_cast<u32>(count));
  return found;
}

// `visit` is expected to look each pair up in `table`.
template <class Visit>
void Pairs::for_each_pair(u32 first, u32 last, const PairCounts& table, Visit visit) const {
  for (u32 cell = first, next; cell < last; cell = next) {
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
  const auto ends = borders(cells_.size() - 1, [](size_t at) { return static_cast<u32>(at); });
  std::vector<PairCounts> parts(ends.size() - 1);
  on_threads(parts.size(), [&](size_t part) {
    PairCounts own;
    for_each_pair(ends[part], ends[part + 1], own, [&](u64 ids, u32 cell) {
      PairCounts::Entry& entry = own.find_or_add(ids);
      entry.count += weights_[cells_[cell].weight];
      ++entry.list;
    });
    parts[part] = std::move(own);
  });

  // Each part writes a pair's places after those of the parts before it.
  std::vector<std::vector<u32*>> next_places(parts.size());
  for (size_t first = 0; first < parts.size(); ++first) {
    for (const PairCounts::Entry& entry : parts[first].entries()) {
      if (entry.ids == PairCounts::kVacant || tracked_.find(entry.ids)) continue;
      u64 count = 0;
      u32 earlier[kMostThreads + 1]{};
      for (size_t part = 0; part < parts.size(); ++part) {
        const PairCounts::Entry* own = parts[part].find(entry.ids);
        count += own ? own->count : 0;
        earlier[part + 1] = earlier[part] + (own ? own->list : 0);
      }
      if (u32* room = track(entry.ids, count, earlier[parts.size()])) {
        for (size_t part = 0; part < parts.size(); ++part)
          next_places[part].push_back(room + earlier[part]);
      }
    }
  }
  parts.clear();
  on_threads(next_places.size(), [&](size_t part) {
    for_each_pair(ends[part], ends[part + 1], tracked_, [&](u64 ids, u32 cell) {
      if (const auto* entry = tracked_.find(ids)) *next_places[part][entry->list]++ = cell;
    });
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

  const auto places =
      std::exchange(places_[tracked_.find(both(pair->left, pair->right))->list], {});
  const auto ends = borders(places.size(), [&](size_t at) { return places[at]; });
  const std::span<Neighbours> met(neighbours_.data(), ends.size() - 1);
  on_threads(met.size(), [&](size_t part) {
    merge_places(std::span(places).subspan(ends[part], ends[part + 1] - ends[part]), *pair, id,
                 met[part]);
  });
  for (Neighbours& later : met.subspan(1)) met[0].include(later);
  settle(met[0], *pair, id);
  for (Neighbours& later : met.subspan(1)) later.share_room(met[0]);
  on_threads(met.size(), [&](size_t part) { met[part].write_places(); });

  if (has_neighbours_[id]) count_again();  // the token is not new, so older pairs have grown
  has_neighbours_[id] = true;
}

void Pairs::merge_places(std::span<const u32> places, const Best& pair, u32 id, Neighbours& met) {
  met.reset(sizes_.size());
  for (size_t at = 0; at < places.size() + kPlacesAhead; ++at) {
    if (at < places.size()) {
      __builtin_prefetch(&cells_[places[at] - 1]);
      __builtin_prefetch(&cells_[std::min<size_t>(places[at] + size_t{5}, cells_.size() - 1)]);
    }
    if (at < kPlacesAhead) continue;
    const u32 cell = places[at - kPlacesAhead];
    if (cells_[cell].token != pair.left) continue;
    if (const u32 second = after(cell); cells_[second].token == pair.right) {
      merge_at(cell, second, id, met);
    }
  }
}

inline void Pairs::merge_at(u32 cell, u32 second, u32 id, Neighbours& met) {
  const u64 weight = weights_[cells_[cell].weight];
  const u32 previous = before(cell), next = after(second);
  if (const u32 token = cells_[previous].token; token != kGap) {
    Neighbour& earlier = met.meet(2 * token, previous);
    earlier.gained += weight;
    // In "abab", the second merge undoes the pair that the first made with "a".
    if (Neighbour* undone = token == id ? met.find(2 * cells_[cell].token + 1) : nullptr) {
      undone->gained -= weight;
    } else {
      earlier.lost += weight;
    }
  }
  if (const u32 token = cells_[next].token; token != kGap) {
    Neighbour& later = met.meet(2 * token + 1, cell);
    later.gained += weight;
    later.lost += weight;
  }
  cells_[cell].token = id;
  cells_[cell + 1].token = cells_[second].token = cells_[next - 1].token = kCovered | (next - cell);
}

void Pairs::settle(Neighbours& met, const Best& merged, u32 id) {
  const auto pair_of = [](u32 key, u32 left, u32 right) {
    return key % 2 ? both(right, key / 2) : both(key / 2, left);
  };
  for (const Neighbour& each : met.all) {
    tracked_.prefetch(pair_of(each.key, merged.left, merged.right));
    if (each.gained >= floor_) tracked_.prefetch(pair_of(each.key, id, id));
  }
  for (Neighbour& each : met.all) {
    if (auto* old = tracked_.find(pair_of(each.key, merged.left, merged.right))) {
      const bool was_candidate = old->count >= floor_;
      old->count -= each.lost;
      if (was_candidate && old->count < floor_) places_[old->list] = std::vector<u32>();
    }
  }
  for (Neighbour& each : met.all) {
    each.next_place = track(pair_of(each.key, id, id), each.gained, each.places);
  }
}

}  // namespace bitmill::training
