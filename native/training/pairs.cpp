#include "training/pairs.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace bitmill::training {
namespace {

u64 both(u32 left, u32 right) { return u64{left} << 32 | right; }

}  // namespace

void Pairs::reserve(size_t words, size_t tokens) {
  weights_.reserve(words);
  cells_.reserve(tokens);
}

void Pairs::add_word(std::span<const u32> ids, u64 count) {
  const auto word = static_cast<u32>(weights_.size());
  weights_.push_back(count);
  u32 previous = kNone;
  for (const u32 id : ids) {
    if (id >= sizes_.size()) throw std::out_of_range("an id is outside the table of token sizes");
    const auto cell = static_cast<u32>(cells_.size());
    cells_.push_back({id, kNone, previous, kNone, word});
    if (previous != kNone) {
      cells_[previous].next = cell;
      const u64 key = both(cells_[previous].token, id);
      count_pair(previous, first_pairs_.try_emplace(key, kNone).first->second);
    }
    previous = cell;
  }
}

std::optional<Pairs::Best> Pairs::best() {
  file_new_pairs();
  while (!queue_.empty()) {
    Candidate top = queue_.top();
    const Pair& pair = pairs_[top.pair];
    if (top.count == pair.count) return Best{pair.left, pair.right, pair.count};
    queue_.pop();
    if ((top.count = pair.count)) queue_.push(top);
  }
  return std::nullopt;
}

void Pairs::merge_best(u32 id) {
  if (!best()) throw std::out_of_range("there is no pair left");
  const u32 merged = queue_.top().pair;
  const Pair pair = pairs_[merged];
  sizes_.resize(std::max(sizes_.size(), size_t{id} + 1));
  sizes_[id] = sizes_[pair.left] + sizes_[pair.right];
  ending_in_new_.resize(sizes_.size(), kNone);
  beginning_with_new_.resize(sizes_.size(), kNone);
  for (const u32 cell : std::span(places_).subspan(pair.first_place, pair.places)) {
    if (cells_[cell].pair == merged) merge_at(cell, id);
  }
}

void Pairs::skip_best() {
  if (best()) queue_.pop();
}

void Pairs::merge_at(u32 cell, u32 id) {
  Cell& here = cells_[cell];
  forget_pair(cell);
  forget_pair(here.next);
  here.token = id;
  here.next = cells_[here.next].next;
  if (here.previous != kNone) {
    forget_pair(here.previous);
    count_pair(here.previous, ending_in_new_[cells_[here.previous].token]);
  }
  if (here.next != kNone) {
    cells_[here.next].previous = cell;
    const u32 after = cells_[here.next].token;
    count_pair(cell, after == id ? ending_in_new_[id] : beginning_with_new_[after]);
  }
}

void Pairs::forget_pair(u32 cell) {
  Cell& here = cells_[cell];
  if (here.pair != kNone) pairs_[here.pair].count -= weights_[here.word];
  here.pair = kNone;
}

// Counts the pair that begins at `cell`. `known` caches the pair's index, and is replaced if it is
// kNone or left over from an earlier merge.
void Pairs::count_pair(u32 cell, u32& known) {
  Cell& here = cells_[cell];
  const u32 right = cells_[here.next].token;
  if (size_t{sizes_[here.token]} + sizes_[right] > longest_) return;
  if (known == kNone || known < filed_pairs_) {
    known = static_cast<u32>(pairs_.size());
    pairs_.push_back({here.token, right});
  }
  here.pair = known;
  pairs_[known].count += weights_[here.word];
  if (new_places_.empty() || new_places_.back() != cell) new_places_.push_back(cell);
}

// A counting sort, which leaves each pair's places in the order of the text.
void Pairs::file_new_pairs() {
  std::erase_if(new_places_, [&](u32 cell) { return cells_[cell].pair == kNone; });
  for (const u32 cell : new_places_) ++pairs_[cells_[cell].pair].places;
  size_t end = places_.size();
  for (; filed_pairs_ < pairs_.size(); ++filed_pairs_) {
    Pair& pair = pairs_[filed_pairs_];
    pair.first_place = end;
    end += std::exchange(pair.places, 0);
    if (!pair.count) continue;
    queue_.push({pair.count, both(pair.left, pair.right), static_cast<u32>(filed_pairs_)});
  }
  places_.resize(end);
  for (const u32 cell : new_places_) {
    Pair& pair = pairs_[cells_[cell].pair];
    places_[pair.first_place + pair.places++] = cell;
  }
  new_places_.clear();
  if (!first_pairs_.empty()) first_pairs_ = {};
}

}  // namespace bitmill::training
