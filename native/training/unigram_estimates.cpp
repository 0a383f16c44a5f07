#include "training/unigram_estimates.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace bitmill::training {
namespace {

constexpr size_t kPlacesInTask = 1 << 14, kPiecesInTask = 1 << 11;

// A probability that may be too small for a double: value * 2^-shift.
struct Scaled {
  double value;
  int shift;

  double with_shift(int other) const {
    return other == shift ? value : std::ldexp(value, other - shift);
  }
};

struct WeightedPiece {
  double probability;
  u32 length, shorter;
};

// One thread's sums of the pieces' uses.
class alignas(64) UseCounter {
 public:
  UseCounter(const Lattice& lattice, std::span<const WeightedPiece> pieces)
      : lattice_(lattice), pieces_(pieces) {}

  // One use counts as `unit`.
  void add(const Lattice::Word& word, double unit) {
    const std::span longest(lattice_.longest.data() + word.begin, word.end - word.begin);
    sums.resize(pieces_.size());
    sum_backward(longest);
    share_forward(longest, unit * static_cast<double>(word.count));
  }

  std::vector<i64> sums;

 private:
  void sum_backward(std::span<const u32> longest) {
    if (rests_.size() <= longest.size()) rests_.resize(longest.size() + 1);
    rests_[longest.size()] = {1, 0};
    for (size_t at = longest.size(); at-- > 0;) {
      Scaled sum{0, rests_[at + 1].shift};
      for (u32 id = longest[at]; id != Lattice::kNoPiece; id = pieces_[id].shorter) {
        const Scaled& rest = rests_[at + pieces_[id].length];
        if (rest.shift < sum.shift) sum = {sum.with_shift(rest.shift), rest.shift};
        sum.value += pieces_[id].probability * rest.with_shift(sum.shift);
      }
      if (sum.value < 0x1p-256) sum = {sum.value * 0x1p256, sum.shift + 256};
      rests_[at] = sum;
    }
  }

  // The weight that arrives at a place is shared among the pieces that begin there.
  void share_forward(std::span<const u32> longest, double weight) {
    arriving_.assign(longest.size() + 1, 0);
    arriving_[0] = weight;
    for (size_t at = 0; at < longest.size(); ++at) {
      if (arriving_[at] < weight * 1e-9) continue;
      const double scale = arriving_[at] / rests_[at].value;
      for (u32 id = longest[at]; id != Lattice::kNoPiece; id = pieces_[id].shorter) {
        const size_t end = at + pieces_[id].length;
        const double share =
            scale * pieces_[id].probability * rests_[end].with_shift(rests_[at].shift);
        arriving_[end] += share;
        sums[id] += static_cast<i64>(share);
      }
    }
  }

  const Lattice& lattice_;
  std::span<const WeightedPiece> pieces_;
  std::vector<Scaled> rests_;  // the probability of the word from each place on
  std::vector<double> arriving_;
};

struct BestSpelling {
  double score = -std::numeric_limits<double>::infinity();
  u32 size = 0;
};

u32 replacement_size(const Lattice& lattice, std::span<const double> scores,
                     const Lattice::Piece& whole, std::vector<BestSpelling>& rests) {
  rests.assign(whole.length, {});
  rests.push_back({0, 0});
  for (u32 at = whole.length; at-- > 0;) {
    u32 id = at == 0 ? whole.shorter : lattice.longest[whole.place + at];
    for (; id != Lattice::kNoPiece; id = lattice.pieces[id].shorter) {
      const u32 end = at + lattice.pieces[id].length;
      if (end <= whole.length && scores[id] + rests[end].score > rests[at].score) {
        rests[at] = {scores[id] + rests[end].score, rests[end].size + 1};
      }
    }
  }
  return rests[0].size;
}

}  // namespace

std::vector<double> expected_counts(const Lattice& lattice, std::span<const double> probabilities,
                                    size_t threads, Poll poll) {
  std::vector<WeightedPiece> pieces(lattice.pieces.size());
  for (size_t id = 0; id < pieces.size(); ++id) {
    pieces[id] = {probabilities[id], lattice.pieces[id].length, lattice.pieces[id].shorter};
  }
  const double unit = std::ldexp(1.0, 62 - static_cast<int>(std::bit_width(lattice.corpus_length)));

  // Each thread has a sum for every piece. Together they must not outgrow the words.
  threads = std::min(threads, 2 + 2 * lattice.text.size() / (pieces.size() + 1));
  std::vector<UseCounter> counters(threads, UseCounter(lattice, pieces));
  const auto count = [&](size_t task, size_t thread) {
    const size_t begin = task * kPlacesInTask, end = begin + kPlacesInTask;
    auto word = std::ranges::partition_point(
        lattice.words, [&](const Lattice::Word& one) { return one.begin < begin; });
    for (; word != lattice.words.end() && word->begin < end; ++word) {
      counters[thread].add(*word, unit);
    }
  };
  run_in_parallel(lattice.text.size() / kPlacesInTask + 1, threads, count, poll);

  std::vector<double> counts(pieces.size());
  for (size_t id = 0; id < pieces.size(); ++id) {
    i64 sum = 0;
    for (const UseCounter& counter : counters) sum += counter.sums.empty() ? 0 : counter.sums[id];
    counts[id] = static_cast<double>(sum) / unit;
  }
  return counts;
}

std::vector<u32> replacement_sizes(const Lattice& lattice, std::span<const double> scores,
                                   size_t threads, Poll poll) {
  std::vector<u32> sizes(lattice.pieces.size());
  const auto measure = [&](size_t task, size_t) {
    std::vector<BestSpelling> rests;
    const size_t end = std::min(sizes.size(), (task + 1) * kPiecesInTask);
    for (size_t id = task * kPiecesInTask; id < end; ++id) {
      sizes[id] = replacement_size(lattice, scores, lattice.pieces[id], rests);
    }
  };
  run_in_parallel(sizes.size() / kPiecesInTask + 1, threads, measure, poll);
  return sizes;
}

}  // namespace bitmill::training
