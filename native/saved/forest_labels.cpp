#include "saved/forest_labels.h"

#include <cmath>
#include <limits>

#include "forest/label_hash.h"
#include "saved/errors.h"
#include "tokenizer/text/utf8.h"

namespace bitmill::saved {
namespace {

constexpr double kMissingValue = std::numeric_limits<double>::quiet_NaN();
// A token is this plus a code or a hash. No id is likely to be negative, huge and not whole.
constexpr double kFirstToken = -0x1p40 + 0.5;

double token_of_hash(std::string_view label) {
  return kFirstToken +
         forest::hash_label({reinterpret_cast<const u8*>(label.data()), label.size()});
}

bool is_utf8_label(std::string_view label) {
  const auto* const text = reinterpret_cast<const u8*>(label.data());
  for (size_t at = 0; at < label.size();) {
    const size_t first = at;
    if (utf8::is_continuation(text[at]) || utf8::width(text[at]) > label.size() - at) return false;
    const u32 code = utf8::read(text, at);
    u8 again[4];
    if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000) ||
        !std::equal(again, utf8::write(code, again), text + first, text + at)) {
      return false;
    }
  }
  return true;
}

}  // namespace

ForestLabels::Lists::Lists(const Image& tables, size_t feature_count)
    : kinds(tables.array<Kind>("kinds", feature_count)),
      unseen(tables.array<Unseen>("unseen", feature_count)),
      in_rows(tables.scalar<bool>("in_rows", 1)),
      keys(tables.section("keys")),
      key_starts(tables.starts("key_starts", keys.size())),
      key_codes(tables.array<u32>("key_codes", keys.size())),
      numbers(tables.array<double>("numbers")),
      number_starts(tables.starts("number_starts", numbers.size())),
      number_codes(tables.array<u32>("number_codes", numbers.size())) {
  check_table(std::ranges::max(kinds) <= Kind::kUnsettled, "kinds");
  check_table(std::ranges::max(unseen) <= Unseen::kGarbled, "unseen");
  check_table(key_starts.size() == feature_count + 1, "key_starts");
  check_table(number_starts.size() == feature_count + 1, "number_starts");
}

ForestLabels::ForestLabels(const Image& tables, size_t feature_count)
    : feature_count_(feature_count), names_(tables.section("names")) {
  check_table(feature_count && (names_.size() == 0 || names_.size() == feature_count), "names");
  const Image lists = tables.section("labels");
  if (lists.empty()) return;
  lists_.emplace(lists, feature_count);
  for (size_t feature = 0; feature < feature_count; ++feature) {
    const Kind kind = lists_->kinds[feature];
    if (kind == Kind::kHashed || (lists_->in_rows && kind != Kind::kUnlabelled)) {
      translated_features_.push_back(feature);
    }
  }
}

std::optional<std::string_view> ForestLabels::name(size_t feature) const {
  if (feature >= names_.size()) return std::nullopt;
  return names_[feature];
}

std::string ForestLabels::shown(size_t feature) const {
  const auto known = name(feature);
  return known ? "feature '" + std::string(*known) + "'" : "feature " + std::to_string(feature);
}

double ForestLabels::value_of(size_t feature, std::string_view label) const {
  const Kind kind = kind_of(feature);
  if (kind == Kind::kHashed) return token_of_hash(label);
  if (kind == Kind::kUnlabelled) {
    throw InputError("the model stores no labels for " + shown(feature) +
                     "; pass the numbers that it was trained on");
  }
  if (!is_utf8_label(label)) throw InputError("the label of " + shown(feature) + " is not UTF-8");
  const double code = code_of_key(feature, Kind::kTexts, label);
  return lists_->in_rows ? kFirstToken + code : code;
}

double ForestLabels::value_of(size_t feature, std::int64_t label) const {
  const Kind kind = kind_of(feature);
  const auto number = static_cast<double>(label);
  if (kind == Kind::kUnlabelled) return number;
  if (kind == Kind::kHashed) return token_of_hash(std::to_string(label));
  const double code = code_of_key(feature, Kind::kNumbers, std::to_string(label));
  if (!lists_->in_rows) return code;
  return code_of_number(feature, number) == code ? number : kFirstToken + code;
}

std::vector<double> ForestLabels::translate(forest::Rows& rows) const {
  const auto count_of = [&](size_t feature) {
    return rows.columns[feature].stride ? rows.count : 1;
  };
  size_t total = 0;
  for (const size_t feature : translated_features_) total += count_of(feature);
  std::vector<double> values(total);
  double* next = values.data();
  for (const size_t feature : translated_features_) {
    const size_t count = count_of(feature);
    forest::Column& column = rows.columns[feature];
    column.read(0, count, next);
    for (size_t row = 0; row < count; ++row) next[row] = translated(feature, row, next[row]);
    column = {reinterpret_cast<const u8*>(next), column.stride ? std::ptrdiff_t{8} : 0, true};
    next += count;
  }
  return values;
}

ForestLabels::Kind ForestLabels::kind_of(size_t feature) const {
  if (feature >= feature_count_) throw InputError("the model has no " + shown(feature));
  const Kind kind = lists_ ? lists_->kinds[feature] : Kind::kUnlabelled;
  if (kind == Kind::kUnsettled) {
    throw UnsupportedError(
        "LightGBM's file does not say whether " + shown(feature) +
        " is a column that had labels; name each column that was categorical in training with "
        "`bitmill compile MODEL --categorical COLUMN --out IMAGE`");
  }
  return kind;
}

double ForestLabels::code_of_key(size_t feature, Kind type, std::string_view label) const {
  const bool is_text = type == Kind::kTexts;
  const std::string key = std::string(1, is_text ? 't' : 'i').append(label);
  for (size_t low = lists_->key_starts[feature], high = lists_->key_starts[feature + 1];
       low < high;) {
    const size_t middle = low + (high - low) / 2;
    const int order = lists_->keys[middle].compare(key);
    if (order == 0) return lists_->key_codes[middle];
    if (order < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  const Kind kind = lists_->kinds[feature];
  if (kind != type && kind != Kind::kEmpty) {
    throw InputError("the labels of " + shown(feature) +
                     (is_text ? " are numbers, not text" : " are text, not numbers"));
  }
  const Unseen unseen = lists_->unseen[feature];
  if (unseen == Unseen::kMissing) return kMissingValue;
  throw InputError(unseen == Unseen::kGarbled
                       ? "XGBoost has garbled the labels of " + shown(feature) +
                             "; pass their codes"
                       : "training did not see this label of " + shown(feature) +
                             "; replace it by a missing value");
}

double ForestLabels::code_of_number(size_t feature, double number) const {
  const double* const numbers = lists_->numbers.data();
  const double* const end = numbers + lists_->number_starts[feature + 1];
  const double* const found =
      std::lower_bound(numbers + lists_->number_starts[feature], end, number);
  return found != end && *found == number ? lists_->number_codes[found - numbers] : kMissingValue;
}

double ForestLabels::translated(size_t feature, size_t row, double value) const {
  const double held = value - kFirstToken;
  const bool is_token = held >= 0 && held < 0x1p32 && static_cast<u32>(held) == held;
  const Kind kind = lists_->kinds[feature];
  if (kind != Kind::kHashed) {
    const double code = code_of_number(feature, value);
    if (!std::isnan(code) || std::isnan(value) || (kind != Kind::kTexts && !is_token)) return code;
  }
  if (is_token) return held;
  throw InputError(shown(feature) + " holds no label in row " + std::to_string(row) +
                   "; take its values from bitmill_forest_text_label or _integer_label");
}

}  // namespace bitmill::saved
