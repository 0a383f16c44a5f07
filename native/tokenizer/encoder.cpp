#include "tokenizer/encoder.h"

namespace bitmill {

Encoder::Encoder(const Image& image, const Splitter& splitter, size_t cache_bytes, size_t task_size)
    : splitter_(splitter),
      words_(image, splitter.kernels(), cache_bytes),
      prefix_(image.array<u32>("template.prefix")),
      suffix_(image.array<u32>("template.suffix")),
      task_size_(task_size) {
  check_table(!splitter.gives_any_bytes() || words_.model->takes_any_bytes(), "steps");
}

void Encoder::encode(Text text, size_t begin, size_t end, EncodeOptions options, Worker& worker,
                     Buffer<u32>& ids) const {
  if (options.add_special_tokens && begin == 0) ids.append(prefix_);
  worker.bench.parse_special_tokens = options.parse_special_tokens;
  splitter_.for_each_window(text, begin, end, worker.bench, [&] { emit(worker, ids); });
  if (options.add_special_tokens && end == text.size) ids.append(suffix_);
}

Counters Encoder::counters() const {
  Counters sum;
  std::vector<Pool<Worker>::Loan> idle;
  while (auto worker = workers_.borrow()) {
    for (size_t i = 0; i < sum.values.size(); ++i)
      sum.values[i] += worker->bench.counters.values[i];
    idle.push_back(std::move(worker));
  }
  return sum;
}

}  // namespace bitmill
