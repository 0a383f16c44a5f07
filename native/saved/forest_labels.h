// The features' names and labels (forest/compiler/labels.py).
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/image.h"
#include "forest/rows.h"

namespace bitmill::saved {

// Turns labels into the values that stand for them in a caller's rows, and those into what the
// trees read. The two differ only where a matrix holds labels in Python too. There a number stands
// for itself, and a code or hash is given out as a *token*, so that neither passes for the other.
class ForestLabels {
 public:
  ForestLabels(const Image& tables, size_t feature_count);

  // Nothing if the model has no names, or no such feature.
  std::optional<std::string_view> name(size_t feature) const;
  std::string shown(size_t feature) const;

  double value_of(size_t feature, std::string_view label) const;
  double value_of(size_t feature, std::int64_t label) const;

  // Points the columns that hold labels at their codes or hashes, which the result owns.
  [[nodiscard]] std::vector<double> translate(forest::Rows& rows) const;

 private:
  enum class Kind : u8 { kUnlabelled, kTexts, kNumbers, kEmpty, kHashed, kUnsettled };
  enum class Unseen : u8 { kMissing, kRefused, kGarbled };

  class Strings {
   public:
    explicit Strings(const Image& tables)
        : bytes_(tables.array<char>("bytes")), starts_(tables.starts("starts", bytes_.size())) {}

    size_t size() const { return starts_.size() - 1; }
    std::string_view operator[](size_t at) const {
      return {bytes_.data() + starts_[at], starts_[at + 1] - starts_[at]};
    }

   private:
    std::span<const char> bytes_;
    Indices starts_;
  };

  // Each feature's keys ascend, and so do its numbers.
  struct Lists {
    Lists(const Image& tables, size_t feature_count);

    std::span<const Kind> kinds;
    std::span<const Unseen> unseen;
    bool in_rows;
    Strings keys;
    Indices key_starts;
    std::span<const u32> key_codes;
    std::span<const double> numbers;
    Indices number_starts;
    std::span<const u32> number_codes;
  };

  Kind kind_of(size_t feature) const;
  double code_of_key(size_t feature, Kind type, std::string_view label) const;
  double code_of_number(size_t feature, double number) const;
  double translated(size_t feature, size_t row, double value) const;

  size_t feature_count_;
  Strings names_;
  std::optional<Lists> lists_;
  std::vector<size_t> translated_features_;
};

}  // namespace bitmill::saved
