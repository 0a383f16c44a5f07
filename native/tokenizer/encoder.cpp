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

void Encoder::encode_each(std::span<const Text> texts, EncodeOptions options, Worker& worker,
                          Buffer<u32>& ids, i64* ends, size_t& done) const {
  for (done = 0; done < texts.size();) {
    const size_t count = std::max<size_t>(splitter_.count_sharing(texts.subspan(done)), 1);
    if (count > 1 && encode_shared(texts.subspan(done, count), options, worker, ids, ends + done)) {
      done += count;
      continue;
    }
    for (const Text text : texts.subspan(done, count)) {
      encode(text, 0, text.size, options, worker, ids);
      ends[done++] = static_cast<i64>(ids.size());
    }
  }
}

// Encodes the texts in one shared window. Returns false on any error, so that the caller encodes
// them one by one and the error names the right text.
bool Encoder::encode_shared(std::span<const Text> texts, EncodeOptions options, Worker& worker,
                            Buffer<u32>& ids, i64* ends) const {
  worker.bench.parse_special_tokens = options.parse_special_tokens;
  worker.joined_ids.clear();
  try {
    if (!splitter_.prepare_shared(texts, worker.bench)) return false;
    emit(worker, worker.joined_ids);
  } catch (const InputError&) {
    return false;
  } catch (const LimitError&) {
    return false;
  }
  const auto if_wanted = [&](std::span<const u32> part) {
    return part.first(options.add_special_tokens ? part.size() : 0);
  };
  return splitter_.kernels().separate_texts(worker.joined_ids.view(), if_wanted(prefix_),
                                            if_wanted(suffix_), ids, {ends, texts.size()});
}

Counters Encoder::counters() const {
  Counters sum;
  sum[Counters::kParallelNanoseconds] = parallel_nanoseconds_;
  std::vector<Pool<Worker>::Loan> idle;
  while (auto worker = workers_.borrow()) {
    for (size_t i = 0; i < sum.values.size(); ++i)
      sum.values[i] += worker->bench.counters.values[i];
    idle.push_back(std::move(worker));
  }
  return sum;
}

}  // namespace bitmill
