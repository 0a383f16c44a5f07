// Each link rounds where its library does, so the order and precision of the operations matter.
#include "forest/output.h"

#include <cmath>
#include <limits>

namespace bitmill::forest {
namespace {

constexpr double kLargestExponent = 88.7;  // of XGBoost's sigmoid
constexpr float kLeastGap = 1e-6f;         // between two of XGBoost's expectiles

template <class Sum>
Sum rounded_exp(Sum value) {
  return static_cast<Sum>(std::exp(double{value}));
}

template <class Sum>
void softmax(std::span<Sum> row) {
  const Sum most = *std::ranges::max_element(row);
  double total = 0;
  for (Sum& value : row) total += value = rounded_exp(value - most);
  for (Sum& value : row) value /= static_cast<Sum>(total);
}

template <class Sum>
Sum exp_minus_one(Sum value) {
  using Limits = std::numeric_limits<Sum>;
  return static_cast<Sum>(
      std::clamp<double>(std::expm1(double{value}), Limits::epsilon() / 2 - 1, Limits::max()));
}

template <class Sum>
void sort_with_nan_last(std::span<Sum> row) {
  std::ranges::stable_sort(row,
                           [](Sum a, Sum b) { return a < b || (std::isnan(b) && !std::isnan(a)); });
}

// This needs the last bit of the functions for `float`, since adding a negative output may cancel
// the higher bits.
template <class Sum>
void add_softplus_gaps(std::span<Sum> row) {
  for (size_t at = 1; at < row.size(); ++at) {
    const Sum softplus = std::max<Sum>(row[at], 0) + std::log1p(std::exp(-std::abs(row[at])));
    row[at] = row[at - 1] + (kLeastGap + softplus);
  }
}

template <class Sum>
void exponentiate_variances(std::span<Sum> row) {
  for (Sum& value : row.subspan(1)) value = rounded_exp(2 * value);
}

}  // namespace

Output::Output(const Image& tables, size_t output_count, size_t all_trees, size_t leaf_width)
    : width_(output_count),
      leaf_width_(leaf_width),
      usual_tree_count_(tables.scalar("tree_count", all_trees)),
      average_(tables.scalar<Average>("average", static_cast<u64>(Average::kUnlessRaw))),
      offsets_(tables.array<double>("offsets")),
      link_(tables.scalar<Link>("link", static_cast<u64>(Link::kMeanAndVariance))),
      slope_(tables.real("slope")) {
  check_table(width_ > 0, "start");
  check_table(offsets_.empty() || offsets_.size() == width_, "offsets");
}

template <class Sum>
void Output::finish(std::span<Sum> sums, size_t tree_count, bool raw) const {
  if (average_ == Average::kAlways || (average_ == Average::kUnlessRaw && !raw)) {
    const auto divisor = static_cast<Sum>(std::max<size_t>(tree_count * leaf_width_ / width_, 1));
    for (Sum& sum : sums) sum /= divisor;
  }
  for (size_t output = 0; output < offsets_.size(); ++output) {
    for (size_t at = output; at < sums.size(); at += width_) {
      sums[at] = static_cast<Sum>(sums[at] + offsets_[output]);
    }
  }
  if (!raw) link(sums);
}

template <class Sum>
void Output::link(std::span<Sum> scores) const {
  const auto each_score = [&](auto function) {
    for (Sum& score : scores) score = static_cast<Sum>(function(score));
  };
  const auto each_row = [&](void (*function)(std::span<Sum>)) {
    for (size_t at = 0; at < scores.size(); at += width_) function(scores.subspan(at, width_));
  };
  switch (link_) {
    case Link::kIdentity:
      return;
    case Link::kSigmoid:
      return each_score(
          [&](Sum x) { return 1 / (1 + rounded_exp(static_cast<Sum>(-slope_) * x)); });
    case Link::kCappedSigmoid:
      return each_score([](Sum x) {
        return 1 / (1 + rounded_exp(std::min(-x, static_cast<Sum>(kLargestExponent))));
      });
    case Link::kSoftmax:
    case Link::kPairwiseSoftmax:  // only NumPy adds in its order: see forest/numpy_links.py
      return each_row(softmax);
    case Link::kExp:
      return each_score([](Sum x) { return rounded_exp(x); });
    case Link::kExpMinusOne:
      return each_score([](Sum x) { return exp_minus_one(x); });
    case Link::kSoftplus:
      return each_score([](Sum x) { return std::log1p(double{rounded_exp(x)}); });
    case Link::kSignedSquare:
      return each_score([](Sum x) { return x < 0 ? -x * x : x * x; });
    case Link::kStep:
      return each_score([](Sum x) { return x > 0; });
    case Link::kSorted:
      return each_row(sort_with_nan_last);
    case Link::kSoftplusGaps:
      return each_row(add_softplus_gaps);
    case Link::kMeanAndVariance:
      return each_row(exponentiate_variances);
  }
}

template void Output::finish(std::span<float>, size_t, bool) const;
template void Output::finish(std::span<double>, size_t, bool) const;

}  // namespace bitmill::forest
