#pragma once

#include <vector>

#include "core/types.h"

namespace bitmill::training {

// A token on one side of the pair that is being merged.
struct Neighbour {
  u32 key;  // twice the token, plus one if it follows
  u32 places = 0;
  u64 lost = 0, gained = 0;  // by its pair with the old token, and with the new
  u32 earlier_places = 0;    // those that the threads before this one have found
  u32* next_place = nullptr;
};

// The neighbours that one thread meets in a merge, and where.
class alignas(128) Neighbours {
 public:
  void reset(size_t tokens) {
    for (const Neighbour& each : all) indices_[each.key] = 0;
    indices_.resize(2 * tokens);
    all.clear();
    places_.clear();
  }

  Neighbour* find(u32 key) { return indices_[key] ? &all[indices_[key] - 1] : nullptr; }

  // Notes that a pair of this neighbour and the new token begins at `cell`.
  Neighbour& meet(u32 key, u32 cell) {
    const u32 index = index_of(key);
    places_.push_back({cell, index});
    ++all[index].places;
    return all[index];
  }

  // Adds the counts of a thread that has a later part of the words.
  void include(Neighbours& later) {
    for (Neighbour& each : later.all) {
      const u32 index = index_of(each.key);
      each.earlier_places = all[index].places;
      all[index].places += each.places;
      all[index].lost += each.lost;
      all[index].gained += each.gained;
    }
  }

  // Takes a share of the room that `totals`, which includes this, has been given.
  void share_room(Neighbours& totals) {
    for (Neighbour& each : all) {
      if (u32* room = totals.find(each.key)->next_place)
        each.next_place = room + each.earlier_places;
    }
  }

  void write_places() {
    for (const auto [cell, index] : places_) {
      if (u32*& place = all[index].next_place) *place++ = cell;
    }
  }

  std::vector<Neighbour> all;

 private:
  struct Place {
    u32 cell, neighbour;
  };

  u32 index_of(u32 key) {
    u32& index = indices_[key];
    if (!index) {
      all.push_back({key});
      index = static_cast<u32>(all.size());
    }
    return index - 1;
  }

  std::vector<u32> indices_;  // by key: the index plus one, or zero
  std::vector<Place> places_;
};

}  // namespace bitmill::training
