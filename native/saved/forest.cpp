#include "saved/forest.h"

namespace bitmill::saved {

constexpr u64 kForestTables = 2, kEarlierTables = 1;  // as in forest/compiled.py

Forest::Forest(Bytes image, const std::string& instruction_set) {
  const File file(image, "forest", kForestTables, kEarlierTables);
  const Image tables = file.tables(file["tables"]);
  const Json spec = file["spec"], output = spec["output"];
  const std::vector<Json> start = output["start"]["array"].items();
  if (!start.empty() && start[0].string() == "f4") {
    floats_.emplace(tables, instruction_set);
  } else {
    doubles_.emplace(tables, instruction_set);
  }
  check_table(feature_count() && output_count(), "start");

  const auto ends = file.array<u32>(output["round_ends"]);
  const u64 best = output["best_iteration"].is_null() ? 0 : output["best_iteration"].number();
  check_table(best <= ends.size(), "round_ends");
  if (!ends.empty()) tree_count_ = best ? ends[best - 1] : ends.back();
  if (output["average"].string() == "always") {
    const u64 leaf_width = spec["trees"]["leaf_width"].number();
    divisor_ = std::max<size_t>(tree_count_ * leaf_width / output_count(), 1);
  }
  if (!output["offset"].is_null()) offsets_ = file.array<double>(output["offset"]);
  check_table(offsets_.empty() || offsets_.size() == output_count(), "offset");
}

std::vector<double> Forest::score(std::span<const double> values, std::span<const u64> group_ends,
                                  size_t threads) const {
  if (values.size() % feature_count()) throw InputError("the values do not make whole rows");
  if (values.empty()) return {};
  forest::Rows rows{{}, values.size() / feature_count(), group_ends};
  const auto stride = static_cast<std::ptrdiff_t>(feature_count() * sizeof(double));
  for (const double& first : values.first(feature_count())) {
    rows.columns.push_back({reinterpret_cast<const u8*>(&first), stride, true});
  }
  return floats_ ? score(*floats_, rows, threads) : score(*doubles_, rows, threads);
}

template <class Sum>
std::vector<double> Forest::score(const forest::Scorer<Sum>& scorer, const forest::Rows& rows,
                                  size_t threads) const {
  std::vector<Sum> sums(rows.count * output_count());
  scorer.score({rows, tree_count_, forest::Way::kCheapest, sums.data()}, threads, Poll([] {}));
  for (size_t at = 0; at < sums.size(); ++at) {
    sums[at] /= static_cast<Sum>(divisor_);
    if (!offsets_.empty()) sums[at] += offsets_[at % offsets_.size()];
  }
  return {sums.begin(), sums.end()};
}

}  // namespace bitmill::saved
