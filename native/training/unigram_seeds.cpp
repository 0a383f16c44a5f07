#include "training/unigram_seeds.h"

#include <algorithm>
#include <numeric>

namespace bitmill::training {
namespace {

// A place where a substring occurs.
struct Occurrence {
  char32_t next;  // the character after the substring
  u32 place, word;
};

// Finds the pieces that begin with one character, by sorting its places a character at a time.
class SeedFinder {
 public:
  SeedFinder(Lattice& lattice, const SeedRules& rules) : lattice_(lattice), rules_(rules) {}

  // `group` is every occurrence of one substring, of which `piece` is the longest known prefix.
  void visit(std::span<Occurrence> group, u32 length, u32 piece) {
    const char32_t* text = lattice_.text.data();
    const u32 first = group[0].place;
    u64 count = 0;
    bool left_varies = text[first - 1] == Lattice::kEndOfWord;
    bool right_varies = text[first + length] == Lattice::kEndOfWord;
    for (Occurrence& one : group) {
      count += lattice_.words[one.word].count;
      one.next = text[one.place + length];
      left_varies |= text[one.place - 1] != text[first - 1];
      right_varies |= one.next != group[0].next;
    }
    const bool is_full = length == rules_.longest;
    const bool is_useful =
        length <= rules_.all_up_to || (count > 1 && ((left_varies && right_varies) || is_full));
    const std::u32string_view spelling(text + first, length);
    if (length == 1 || (is_useful && !rules_.reserved.contains(spelling))) {
      pieces.push_back({length, piece, first});
      counts.push_back(count);
      piece = static_cast<u32>(pieces.size() - 1);
    }
    if (is_full || (count == 1 && length >= rules_.all_up_to)) return settle(group, piece);

    if (right_varies) std::ranges::sort(group, {}, &Occurrence::next);
    while (!group.empty()) {
      size_t size = 1;
      while (size < group.size() && group[size].next == group[0].next) ++size;
      if (group[0].next == Lattice::kEndOfWord) return settle(group, piece);
      visit(group.first(size), length + 1, piece);
      group = group.subspan(size);
    }
  }

  // Numbered from zero, as are the `longest` of this character's places.
  std::vector<Lattice::Piece> pieces;
  std::vector<u64> counts;

 private:
  void settle(std::span<const Occurrence> group, u32 piece) {
    for (const Occurrence& one : group) lattice_.longest[one.place] = piece;
  }

  Lattice& lattice_;
  const SeedRules& rules_;
};

// Sorts all places into `sorted` by their character, and returns each character's share of it.
std::vector<std::span<Occurrence>> group_by_character(const Lattice& lattice,
                                                      std::vector<Occurrence>& sorted) {
  std::vector<u32> ends(Lattice::kEndOfWord + 1);
  for (const char32_t character : lattice.text) ++ends[character];
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), u32{0});
  sorted.resize(ends.back());
  for (u32 word = 0; word < lattice.words.size(); ++word) {
    for (u32 place = lattice.words[word].begin; place < lattice.words[word].end; ++place) {
      sorted[ends[lattice.text[place]]++] = {0, place, word};
    }
  }
  std::vector<std::span<Occurrence>> groups;
  u32 begin = 0;
  for (const u32 end : ends) {
    if (end > begin) groups.emplace_back(sorted.data() + begin, end - begin);
    begin = end;
  }
  return groups;
}

}  // namespace

std::vector<u64> seed_pieces(Lattice& lattice, const SeedRules& rules, size_t threads, Poll poll) {
  lattice.pieces.clear();
  lattice.longest.assign(lattice.text.size(), Lattice::kNoPiece);
  std::vector<Occurrence> sorted;
  const auto groups = group_by_character(lattice, sorted);
  std::vector<SeedFinder> finders(groups.size(), SeedFinder(lattice, rules));
  const auto find = [&](size_t index, size_t) {
    finders[index].visit(groups[index], 1, Lattice::kNoPiece);
  };
  run_in_parallel(groups.size(), threads, find, poll);

  size_t total = 0;
  for (size_t index = 0; index < groups.size(); ++index) {
    const auto offset = static_cast<u32>(total);
    for (const Occurrence& one : groups[index]) lattice.longest[one.place] += offset;
    for (Lattice::Piece& piece : finders[index].pieces) {
      if (piece.length > 1) piece.shorter += offset;
    }
    total += finders[index].pieces.size();
  }
  sorted = std::vector<Occurrence>();

  std::vector<u64> counts;
  counts.reserve(total);
  lattice.pieces.reserve(total);
  for (const SeedFinder& finder : finders) {
    lattice.pieces.insert(lattice.pieces.end(), finder.pieces.begin(), finder.pieces.end());
    counts.insert(counts.end(), finder.counts.begin(), finder.counts.end());
  }
  return counts;
}

}  // namespace bitmill::training
