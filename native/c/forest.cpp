// The forests of bitmill.h.
#include "saved/forest.h"

#include "c/calls.h"
#include "c/owned_image.h"
#include "c/settings.h"
#include "saved/forest_labels.h"

struct bitmill_forest {
  explicit bitmill_forest(bitmill::c::OwnedImage owned)
      : image(std::move(owned)),
        file(image.bytes(), "forest", bitmill::saved::Forest::kTablesVersion),
        model(image.bytes(), bitmill::c::instruction_set()),
        labels(file.tables(file["tables"]), model.feature_count()) {}

  bitmill::c::OwnedImage image;
  bitmill::saved::File file;  // unlike the model, it refuses earlier tables, which lack the link
  bitmill::saved::Forest model;
  bitmill::saved::ForestLabels labels;
};

namespace bitmill::c {
namespace {

// The checked arguments that all calls to score have.
class Scoring {
 public:
  Scoring(const bitmill_forest* forest, size_t row_count, uint32_t flags, size_t threads,
          double* scores)
      : forest_(required(forest, "forest")),
        row_count_(row_count),
        raw_(flags & BITMILL_RAW),
        threads_(threads),
        scores_(scores) {
    check_flags(flags, BITMILL_RAW);
    check_array(scores, row_count, forest_.model.output_count() * sizeof(double), "scores");
  }

  // The columns of a matrix that has all features but `shared_count`.
  forest::Rows matrix(const double* values, size_t column_count, size_t shared_count,
                      const char* name) const {
    const size_t width = forest_.model.feature_count() - shared_count;
    if (column_count != width) {
      throw InputError("the rows have " + std::to_string(column_count) +
                       " columns, and the model has " + std::to_string(width) + " features" +
                       (shared_count ? " besides the context" : ""));
    }
    if (width) check_array(values, row_count_, width * sizeof(double), name);
    if (!row_count_) return {std::vector<forest::Column>(width), 0, {}};
    return saved::Forest::rows_of(values, row_count_, width);
  }

  // Without `group_ends`, the rows are one group.
  void run(forest::Rows rows, std::span<const u64> group_ends = {}) const {
    constexpr size_t kRowsOfOneThread = 32;
    if (!row_count_) return;
    const u64 end = row_count_;
    rows.group_ends = group_ends.empty() ? std::span(&end, 1) : group_ends;
    const std::vector<double> translated = forest_.labels.translate(rows);
    const size_t threads = row_count_ <= kRowsOfOneThread ? 1 : thread_count(threads_);
    forest_.model.score(rows, raw_, threads, scores_);
  }

 private:
  const bitmill_forest& forest_;
  size_t row_count_;
  bool raw_;
  size_t threads_;
  double* scores_;
};

std::vector<u64> ends_of_groups(std::span<const size_t> sizes, size_t row_count) {
  std::vector<u64> ends;
  size_t total = 0;
  for (const size_t size : sizes) {
    if (size > row_count - total) {
      throw InputError("the group sizes add up to more than the " + std::to_string(row_count) +
                       " rows");
    }
    ends.push_back(total += size);
  }
  if (total != row_count) {
    throw InputError("the group sizes add up to " + std::to_string(total) + ", and there are " +
                     std::to_string(row_count) + " rows");
  }
  return ends;
}

// A column for each feature. Those outside the context have no data.
std::vector<forest::Column> context_columns(const bitmill_forest& forest,
                                            std::span<const size_t> features,
                                            std::span<const double> values) {
  std::vector<forest::Column> columns(forest.model.feature_count());
  for (size_t at = 0; at < features.size(); ++at) {
    const size_t feature = features[at];
    if (feature >= columns.size() || columns[feature].data) {
      throw InputError("the context has " + forest.labels.shown(feature) +
                       (feature < columns.size() ? " twice" : ", which the model lacks"));
    }
    columns[feature] = {reinterpret_cast<const u8*>(&values[at]), 0, true};
  }
  return columns;
}

}  // namespace
}  // namespace bitmill::c

namespace c = bitmill::c;

bitmill_status bitmill_forest_open(const char* path, bitmill_forest** forest,
                                   bitmill_error** error) {
  return c::give(forest, "forest", error,
                 [&] { return std::make_unique<bitmill_forest>(c::OwnedImage::read(path)); });
}

bitmill_status bitmill_forest_from_memory(const void* image, size_t size, bitmill_forest** forest,
                                          bitmill_error** error) {
  return c::give(forest, "forest", error, [&] {
    return std::make_unique<bitmill_forest>(c::OwnedImage::copy(image, size));
  });
}

void bitmill_forest_free(bitmill_forest* forest) { delete forest; }

size_t bitmill_forest_feature_count(const bitmill_forest* forest) {
  return forest ? forest->model.feature_count() : 0;
}

size_t bitmill_forest_output_count(const bitmill_forest* forest) {
  return forest ? forest->model.output_count() : 0;
}

bitmill_text bitmill_forest_feature_name(const bitmill_forest* forest, size_t feature) {
  const auto name = forest ? forest->labels.name(feature) : std::nullopt;
  return name ? bitmill_text{name->data(), name->size()} : bitmill_text{nullptr, 0};
}

bitmill_status bitmill_forest_text_label(const bitmill_forest* forest, size_t feature,
                                         bitmill_text label, double* value, bitmill_error** error) {
  return c::guard(error, [&] {
    double& result = c::required(value, "value");
    result = c::required(forest, "forest").labels.value_of(feature, c::view(label, "label"));
  });
}

bitmill_status bitmill_forest_integer_label(const bitmill_forest* forest, size_t feature,
                                            int64_t label, double* value, bitmill_error** error) {
  return c::guard(error, [&] {
    double& result = c::required(value, "value");
    result = c::required(forest, "forest").labels.value_of(feature, label);
  });
}

bitmill_status bitmill_score(const bitmill_forest* forest, const double* rows, size_t row_count,
                             size_t column_count, uint32_t flags, size_t threads, double* scores,
                             bitmill_error** error) {
  return c::guard(error, [&] {
    const c::Scoring scoring(forest, row_count, flags, threads, scores);
    scoring.run(scoring.matrix(rows, column_count, 0, "rows"));
  });
}

bitmill_status bitmill_score_groups(const bitmill_forest* forest, const double* rows,
                                    size_t row_count, size_t column_count,
                                    const size_t* group_sizes, size_t group_count, uint32_t flags,
                                    size_t threads, double* scores, bitmill_error** error) {
  return c::guard(error, [&] {
    const c::Scoring scoring(forest, row_count, flags, threads, scores);
    const auto ends =
        c::ends_of_groups(c::array(group_sizes, group_count, "group_sizes"), row_count);
    scoring.run(scoring.matrix(rows, column_count, 0, "rows"), ends);
  });
}

bitmill_status bitmill_score_candidates(const bitmill_forest* forest,
                                        const size_t* context_features,
                                        const double* context_values, size_t context_count,
                                        const double* candidates, size_t row_count,
                                        size_t column_count, uint32_t flags, size_t threads,
                                        double* scores, bitmill_error** error) {
  return c::guard(error, [&] {
    const c::Scoring scoring(forest, row_count, flags, threads, scores);
    const auto features = c::array(context_features, context_count, "context_features");
    const auto values = c::array(context_values, context_count, "context_values");
    auto columns = c::context_columns(*forest, features, values);
    const auto own = scoring.matrix(candidates, column_count, context_count, "candidates");
    auto next = own.columns.begin();
    for (auto& column : columns) {
      if (!column.data) column = *next++;
    }
    scoring.run({std::move(columns), row_count, {}});
  });
}
