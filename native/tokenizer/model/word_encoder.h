#pragma once

#include "tokenizer/model/cuts.h"
#include "tokenizer/model/misses.h"
#include "tokenizer/steps/step.h"

namespace bitmill {

// The immutable tables that turn pieces into ids.
class WordEncoder {
 public:
  WordEncoder(const Image& image, const Kernels& kernels, size_t cache_bytes)
      : cuts(image.section("cuts")),
        fold(image.section("fold")),
        cache_bytes(cache_bytes),
        model(make_model(image.section("model"), kernels)),
        ids_per_byte(model->ids_per_byte()) {}

  SafeCuts cuts;
  Fold fold;
  size_t cache_bytes;
  ModelPointer model;
  size_t ids_per_byte;
};

// All that one thread writes to while it encodes.
struct Worker {
  // The model takes pieces in batches of about this many, which keeps its arrays in the CPU's
  // cache.
  static constexpr size_t kBatch = 2048;
  static constexpr size_t kMaxBatch = kBatch + 64;

  explicit Worker(const WordEncoder& encoder) : cache(encoder.cache_bytes, encoder.fold.seeds()) {}

  void trim() {
    bench.trim();
    cuts.trim();
    misses.trim();
    ids.trim();
  }

  Workbench bench;
  WordCache cache;
  BitSet cuts;
  Misses misses;
  Buffer<u32> ids;  // for results that will be copied anyway

  // A failed probe: its piece, and where in `hits` its ids belong.
  struct Gap {
    u32 piece, at;
  };

  u32 begins[kMaxBatch + 16];
  u32 ends[kMaxBatch + 16];  // used only where text is dropped; otherwise a piece ends at the next
  u32 hashes[kMaxBatch + 8];
  Gap gaps[kMaxBatch + 1];
  const Misses::Answer* answers[kMaxBatch];
  u32 hits[(kMaxBatch + 2) * WordCache::kProbeBytes];
};

}  // namespace bitmill
