#pragma once

#include "tokenizer/model/cuts.h"
#include "tokenizer/model/hot_words.h"
#include "tokenizer/model/misses.h"
#include "tokenizer/model/word_cache.h"
#include "tokenizer/steps/step.h"

namespace bitmill {

// The tables that turn pieces into ids. Only the cache changes.
class WordEncoder {
 public:
  WordEncoder(const Image& image, const Kernels& kernels, size_t cache_bytes)
      : cuts(image.section("cuts")),
        fold(image.section("fold")),
        cache_bytes(cache_bytes),
        cache(cache_bytes, fold.seeds()),
        model(make_model(image.section("model"), kernels)),
        ids_per_byte(model->ids_per_byte()) {}

  SafeCuts cuts;
  Fold fold;
  size_t cache_bytes;
  mutable WordCache cache;
  ModelPointer model;
  size_t ids_per_byte;
};

// All that one thread writes to while it encodes.
struct Worker {
  // The model takes pieces in batches of about this many, which keeps its arrays in the CPU's
  // cache.
  static constexpr size_t kBatch = 4096;
  static constexpr size_t kMaxBatch = kBatch + 64;

  explicit Worker(const WordEncoder& encoder)
      : hot_words(encoder.cache_bytes), table(encoder.cache.join()) {}

  void trim() {
    bench.trim();
    cuts.trim();
    misses.trim();
    ids.trim();
    joined_ids.trim();
  }

  Workbench bench;
  HotWords hot_words;
  WordCache::Table table;
  BitSet cuts;
  Misses misses;
  Buffer<u32> ids;         // for results that will be copied anyway
  Buffer<u32> joined_ids;  // of a window that several texts share

  // A place in the draft, and the ids that replace it. For a fragile word `ids` is null, and
  // `count` is the index of its miss.
  struct Gap {
    u32 at, count;
    const u32* ids;
  };

  // A piece that the table lacks.
  struct Miss {
    u32 piece, hash;
    Gap* gap;
  };

  // These are indexed by piece, and padded so that whole vectors can be read.
  static constexpr size_t kPadded = kMaxBatch + 128;
  alignas(64) u32 begins[kPadded];
  u32 ends[kPadded];  // used only where text is dropped; otherwise a piece ends at the next
  u32 hot_slots[kPadded];
  u64 is_cold[kPadded / 64];

  // These have an item for each word that is looked up in the table.
  u32 cold_pieces[kPadded], cold_begins[kPadded], cold_ends[kPadded];
  u32 hashes[kPadded], offsets[kPadded];

  Gap gaps[kMaxBatch + 1];
  Miss missed[kMaxBatch + 1];
  const Misses::Answer* answers[kMaxBatch];  // by miss
  alignas(64) u32 draft[kPadded * WordTable::kProbeBytes];
};

}  // namespace bitmill
