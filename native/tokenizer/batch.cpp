// Encoding on several threads, with the ids in order whichever thread finishes first.
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "tokenizer/encoder.h"

namespace bitmill {
namespace {

struct Place {
  size_t text, at;
};

// Task i reaches from place i to place i + 1.
std::vector<Place> plan_tasks(std::span<const Text> texts, const Seams& seams, size_t task_size,
                              Poll poll) {
  constexpr size_t kCostOfText = 32;  // in units, so that empty texts are shared out too
  std::vector<Place> places{{0, 0}};
  size_t size = 0;
  for (size_t index = 0; index < texts.size(); ++index) {
    const Text text = texts[index];
    size_t at = 0;
    for (size_t seam; (seam = seams.end_of_part(text, at, task_size)) < text.size; size = 0) {
      places.push_back({index, at = seam});
    }
    size += text.size - at + kCostOfText;
    if (size >= task_size || index + 1 == texts.size()) {
      places.push_back({index + 1, 0});
      poll();
      size = 0;
    }
  }
  return places;
}

// Takes each task's ids as it finishes. They are given their place in the result as soon as all
// earlier tasks have theirs, so only a few tasks' ids are ever held twice.
class Collector {
 public:
  Collector(std::span<const Place> places, EncodedBatch& batch)
      : places_(places), batch_(batch), waiting_(places.size()) {}

  // The task has counted the ends of its texts from its own first id. It gets `ids` back, or
  // another buffer to use.
  void deliver(size_t task, Buffer<u32>& ids) {
    struct Placed {
      size_t task, offset;
    };
    std::vector<Placed> placed;
    {
      const std::lock_guard lock(order_);
      waiting_[task] = std::move(ids);
      for (; waiting_[next_]; ++next_) {
        placed.push_back({next_, batch_.ids.size()});
        make_room(waiting_[next_]->size());
      }
    }
    const std::shared_lock stays_put(storage_);
    for (const auto [done, offset] : placed) {
      ids = *std::exchange(waiting_[done], std::nullopt);
      std::ranges::copy(ids.view(), batch_.ids.data() + offset);
      for (size_t text = places_[done].text; text < places_[done + 1].text; ++text) {
        batch_.starts[text + 1] += static_cast<i64>(offset);
      }
    }
  }

 private:
  void make_room(size_t count) {
    if (!batch_.ids.has_room(count)) {
      const std::lock_guard moving(storage_);
      batch_.ids.room(count);
    }
    batch_.ids.advance(count);
  }

  std::span<const Place> places_;
  EncodedBatch& batch_;
  std::mutex order_;
  std::shared_mutex storage_;
  std::vector<std::optional<Buffer<u32>>> waiting_;
  size_t next_ = 0;
};

}  // namespace

EncodedBatch Encoder::encode_batch(std::span<const Text> texts, EncodeOptions options,
                                   size_t threads, Poll poll) const {
  const std::vector<Place> places = plan_tasks(texts, splitter_.seams(), task_size_, poll);
  const size_t tasks = places.size() - 1;
  threads = std::min(threads, tasks);

  EncodedBatch batch;
  batch.starts.room(texts.size() + 1)[0] = 0;
  batch.starts.advance(texts.size() + 1);
  size_t units = 0;
  for (const Text& text : texts) units += text.size;
  batch.ids.room(
      std::min<size_t>(2 * units, 1 << 28));  // what is never written costs only addresses

  Collector collector(places, batch);
  std::vector<std::optional<Loan>> workers(threads);
  const auto run_task = [&](size_t task, size_t thread) {
    if (!workers[thread]) workers[thread].emplace(*this);
    Worker& worker = **workers[thread];
    worker.ids.clear();
    Buffer<u32>& ids = threads == 1 ? batch.ids : worker.ids;
    const Place last = places[task + 1];
    for (auto [index, at] = places[task]; index < last.text + (last.at > 0); ++index, at = 0) {
      const bool ends_here = index < last.text;
      try {
        encode(texts[index], at, ends_here ? texts[index].size : last.at, options, worker, ids);
      } catch (const InputError& error) {
        if (texts.size() == 1) throw;
        throw InputError("text " + std::to_string(index) + ": " + error.what());
      }
      if (ends_here) batch.starts[index + 1] = static_cast<i64>(ids.size());
    }
    if (threads > 1) collector.deliver(task, worker.ids);
  };
  run_in_parallel(tasks, threads, run_task, poll);
  batch.ids.shrink_to_fit();
  return batch;
}

}  // namespace bitmill
