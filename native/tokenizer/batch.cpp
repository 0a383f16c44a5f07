// Encoding on several threads, with the ids in order whichever thread finishes first.
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "tokenizer/encoder.h"

namespace bitmill {
namespace {

// Work is counted in code units. Each text adds this much, so that empty texts are shared out too.
constexpr size_t kCostOfText = 16;

// A call gets kThreadsPerTask threads for each full task's worth of work. No task is smaller than 1
// / kSmallestPartOfTask of a full one.
constexpr size_t kThreadsPerTask = 8, kSmallestPartOfTask = 16;

struct Place {
  size_t text, at;
};

// Task i reaches from place i to place i + 1. They shrink toward the end, so that the threads
// finish together.
std::vector<Place> plan_tasks(std::span<const Text> texts, size_t work, const Seams& seams,
                              size_t task_size, size_t threads, Poll poll) {
  std::vector<Place> places{{0, 0}};
  const auto next_size = [&] {
    if (threads == 1) return task_size;
    return std::clamp(work / threads * 3 / 4, task_size / kSmallestPartOfTask + 1, task_size);
  };
  size_t wanted = next_size(), taken = 0;
  const auto end_task = [&](Place place) {
    places.push_back(place);
    work -= std::exchange(taken, 0);
    wanted = next_size();
    poll();
  };
  for (size_t index = 0; index < texts.size(); ++index) {
    const Text text = texts[index];
    size_t at = 0;
    for (size_t seam; (seam = seams.end_of_part(text, at, wanted)) < text.size; at = seam) {
      taken += seam - at;
      end_task({index, seam});
    }
    taken += text.size - at + kCostOfText;
    if (taken >= wanted || index + 1 == texts.size()) end_task({index + 1, 0});
  }
  return places;
}

// Takes each task's ids as it finishes. They are given their place in the result as soon as all
// earlier tasks have theirs, so only a few tasks' ids are ever held twice. The lock covers only
// the giving of places; threads copy side by side.
class Collector {
 public:
  Collector(std::span<const Place> places, EncodedBatch& batch)
      : places_(places), batch_(batch), waiting_(places.size()) {
#ifdef __MINGW32__
    const std::lock_guard first_use(storage_);  // MinGW makes the lock now, which must not race
#endif
  }

  // The task has written the ends of its texts relative to its own first id. This makes them
  // absolute.
  void deliver(size_t task, std::span<const u32> ids) {
    const bool is_next = task == next_;
    Buffer<u32> kept;
    if (!is_next) kept.append(ids);

    size_t first, last, offset;
    {
      const std::lock_guard lock(order_);
      waiting_[task] = std::move(kept);
      offset = batch_.ids.size();
      for (first = last = next_; waiting_[last]; ++last) {
        make_room(last == task ? ids.size() : waiting_[last]->size());
      }
      next_ = last;
    }
    const std::shared_lock stays_put(storage_);
    for (size_t done = first; done < last; ++done) {
      const std::span<const u32> some = done == task ? ids : waiting_[done]->view();
      std::ranges::copy(some, batch_.ids.data() + offset);
      for (size_t text = places_[done].text; text < places_[done + 1].text; ++text) {
        batch_.starts[text + 1] += static_cast<i64>(offset);
      }
      offset += some.size();
      waiting_[done].reset();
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
  std::atomic<size_t> next_{0};
};

// Appends the ids from one place to another: the rest of a text, whole texts, and the start of one.
void encode_between(const Encoder& encoder, std::span<const Text> texts, Place first, Place last,
                    EncodeOptions options, Worker& worker, i64* ends) {
  size_t index = first.text, done = 0;
  try {
    if (first.at > 0 && index < last.text) {
      encoder.encode(texts[index], std::exchange(first.at, 0), texts[index].size, options, worker,
                     worker.ids);
      ends[index++] = static_cast<i64>(worker.ids.size());
    }
    encoder.encode_each(texts.subspan(index, last.text - index), options, worker, worker.ids,
                        ends + index, done);
    if (last.at > 0)
      encoder.encode(texts[last.text], first.at, last.at, options, worker, worker.ids);
  } catch (const InputError& error) {
    if (texts.size() == 1) throw;
    throw InputError("text " + std::to_string(index + done) + ": " + error.what());
  }
}

}  // namespace

EncodedBatch Encoder::encode_batch(std::span<const Text> texts, EncodeOptions options,
                                   size_t threads, Poll poll) const {
  size_t work = 0;
  for (const Text& text : texts) work += text.size + kCostOfText;
  threads = std::clamp<size_t>(work * kThreadsPerTask / task_size_, 1, threads);
  const std::vector<Place> places =
      plan_tasks(texts, work, splitter_.seams(), task_size_, threads, poll);

  // A good guess at the size lets the allocator reuse the memory of the last call's result.
  EncodedBatch batch;
  batch.starts.room(texts.size() + 1)[0] = 0;
  batch.starts.advance(texts.size() + 1);
  const size_t guess = std::min<size_t>(static_cast<size_t>(1.25 * ids_per_work_ * work), 1 << 28);
  batch.ids.room(guess);

  Collector collector(places, batch);
  const auto run_task = [&](size_t task, size_t) {
    const Loan worker(*this);
    worker->ids.clear();
    encode_between(*this, texts, places[task], places[task + 1], options, *worker,
                   batch.starts.data() + 1);
    collector.deliver(task, worker->ids.view());
  };
  const auto start = std::chrono::steady_clock::now();
  run_in_parallel(places.size() - 1, threads, run_task, poll);
  parallel_nanoseconds_ += (std::chrono::steady_clock::now() - start) / std::chrono::nanoseconds(1);

  const size_t size = batch.ids.size();
  if (size > guess || 2 * size < guess) batch.ids.shrink_to_fit();
  ids_per_work_ = std::min(2.0, static_cast<double>(size) / (work + 1));
  return batch;
}

}  // namespace bitmill
