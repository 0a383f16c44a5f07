#include "saved/forest.h"

namespace bitmill::saved {
namespace {

// Tables of version 1 lack those of forest/output.h. This reads what raw scores need from the Spec.
class FirstOutputTables {
 public:
  void add_to(Image& tables, const File& file) {
    using Average = forest::Output::Average;
    const Json output = file["spec"]["output"];
    const auto ends = file.array<u32>(output["round_ends"]);
    const u64 best = output["best_iteration"].is_null() ? 0 : output["best_iteration"].number();
    check_table(best <= ends.size(), "round_ends");
    if (!ends.empty()) tree_count_ = best ? ends[best - 1] : ends.back();
    if (output["average"].string() == "always") average_ = static_cast<u64>(Average::kAlways);

    const auto add = [&](const std::string& name, auto items) {
      tables.add("output." + name, {reinterpret_cast<const u8*>(items.data()), items.size_bytes()},
                 sizeof(items[0]));
    };
    add("tree_count", std::span(&tree_count_, 1));
    add("average", std::span(&average_, 1));
    add("offsets", output["offset"].is_null() ? std::span<const double>()
                                              : file.array<double>(output["offset"]));
    add("link", std::span(&unused_, 1));
    add("slope", std::span(&unused_, 1));
  }

 private:
  u64 tree_count_ = 0, average_ = 0, unused_ = 0;
};

template <class Sum>
void score_with(const forest::Scorer<Sum>& scorer, const forest::Rows& rows, bool raw,
                size_t threads, Sum* scores) {
  scorer.score({rows, scorer.usual_tree_count(), forest::Way::kCheapest, scores, raw}, threads,
               Poll([] {}));
}

}  // namespace

Forest::Forest(Bytes image, const std::string& instruction_set) {
  const File file(image, "forest", kTablesVersion, kTablesVersion - 1);
  Image tables = file.tables(file["tables"]);
  FirstOutputTables first;
  if (file["tables_version"].number() == 1) first.add_to(tables, file);
  const std::vector<Json> start = file["tables"]["start"]["array"].items();
  if (!start.empty() && start[0].string() == "f4") {
    floats_.emplace(tables, instruction_set);
  } else {
    doubles_.emplace(tables, instruction_set);
  }
  check_table(feature_count() && output_count(), "start");
}

std::vector<double> Forest::score(std::span<const double> values, std::span<const u64> group_ends,
                                  size_t threads) const {
  if (values.size() % feature_count()) throw InputError("the values do not make whole rows");
  if (values.empty()) return {};
  forest::Rows rows = rows_of(values.data(), values.size() / feature_count(), feature_count());
  rows.group_ends = group_ends;
  std::vector<double> scores(rows.count * output_count());
  score(rows, true, threads, scores.data());
  return scores;
}

forest::Rows Forest::rows_of(const double* values, size_t row_count, size_t column_count) {
  forest::Rows rows{std::vector<forest::Column>(column_count), row_count, {}};
  const auto stride = static_cast<std::ptrdiff_t>(column_count * sizeof(double));
  for (size_t at = 0; at < column_count; ++at) {
    rows.columns[at] = {reinterpret_cast<const u8*>(values + at), stride, true};
  }
  return rows;
}

void Forest::score(const forest::Rows& rows, bool raw, size_t threads, double* scores) const {
  if (doubles_) return score_with(*doubles_, rows, raw, threads, scores);
  std::vector<float> narrow(rows.count * output_count());
  score_with(*floats_, rows, raw, threads, narrow.data());
  std::ranges::copy(narrow, scores);
}

}  // namespace bitmill::saved
