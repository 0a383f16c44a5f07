#pragma once

#include "core/parallel.h"
#include "core/pool.h"
#include "tokenizer/model/word_encoder.h"
#include "tokenizer/splitter.h"

namespace bitmill {

struct EncodeOptions {
  bool add_special_tokens;
  bool parse_special_tokens;
};

// The ids of several texts, end to end. Text i has those from starts[i] to starts[i + 1].
struct EncodedBatch {
  Buffer<u32> ids;
  Buffer<i64> starts;
};

// Turns text into ids. Only its cache and workers change, and any number of threads may use it.
class Encoder {
 public:
  Encoder(const Image& image, const Splitter& splitter, size_t cache_bytes, size_t task_size);

  // A worker that is trimmed when it goes back to the pool.
  class Loan {
   public:
    explicit Loan(const Encoder& encoder)
        : worker_(encoder.workers_.borrow_or_make(encoder.words_)) {}
    ~Loan() { worker_->trim(); }
    Worker& operator*() const { return *worker_; }
    Worker* operator->() const { return worker_.get(); }

   private:
    Pool<Worker>::Loan worker_;
  };

  // Appends the ids of text[begin, end), whose ends are seams.
  void encode(Text text, size_t begin, size_t end, EncodeOptions options, Worker& worker,
              Buffer<u32>& ids) const;

  // Appends the ids of whole texts, of which the short ones share windows. ends[i] becomes the size
  // of `ids` after text i. If a text is at fault, `done` is its index.
  void encode_each(std::span<const Text> texts, EncodeOptions options, Worker& worker,
                   Buffer<u32>& ids, i64* ends, size_t& done) const;

  // Shares the texts among threads, cutting long ones at seams.
  EncodedBatch encode_batch(std::span<const Text> texts, EncodeOptions options, size_t threads,
                            Poll poll) const;

  // Appends the ids of the window on the worker's bench.
  void emit(Worker& worker, Buffer<u32>& ids) const {
    splitter_.kernels().emit_ids(words_, worker, ids);
  }

  const Splitter& splitter() const { return splitter_; }

  // About how many units of text a thread takes at a time.
  size_t task_size() const { return task_size_; }

  // The sum of the idle workers' counters. Workers that are in use are left out.
  Counters counters() const;

 private:
  bool encode_shared(std::span<const Text> texts, EncodeOptions options, Worker& worker,
                     Buffer<u32>& ids, i64* ends) const;

  const Splitter& splitter_;
  WordEncoder words_;
  std::span<const u32> prefix_, suffix_;  // the template's ids
  size_t task_size_;
  mutable Pool<Worker> workers_;
  mutable std::atomic<double> ids_per_work_{1};  // in the last batch
  mutable std::atomic<u64> parallel_nanoseconds_{0};
};

}  // namespace bitmill
