#include "tokenizer/model/word_cache.h"

#include <utility>

namespace bitmill {

WordCache::WordCache(size_t bytes) : memory_(bytes + sizeof(Slot)) {
  const size_t ring_size = std::bit_floor(bytes / 8 / sizeof(u32));
  slots_ = {reinterpret_cast<Slot*>(memory_.data()),
            std::max<size_t>(1, (bytes - ring_size * sizeof(u32)) / sizeof(Slot))};
  ring_ = {reinterpret_cast<u32*>(slots_.first + slots_.count), ring_size};
  written_ = ring_size + 1;
}

void WordCache::spill(Slot& slot, Bytes word, std::span<const u32> ids) {
  const size_t size = 2 + ids.size() + (word.size() + 3) / 4;
  if (size > ring_.size()) return;
  size_t at = written_ & (ring_.size() - 1);
  if (at + size > ring_.size()) written_ += ring_.size() - std::exchange(at, 0);
  u32* const record = &ring_[at];
  record[0] = static_cast<u32>(word.size());
  record[1] = static_cast<u32>(ids.size());
  std::memcpy(std::copy(ids.begin(), ids.end(), record + 2), word.data(), word.size());
  store<u64>(slot.ids + 1, written_);
  written_ += size;
}

std::optional<std::span<const u32>> WordCache::recall(const Slot& slot, Bytes word) const {
  if (written_ - slot.spilled_at() > ring_.size()) return std::nullopt;
  const u32* record = &ring_[slot.spilled_at() & (ring_.size() - 1)];
  const std::span<const u32> ids(record + 2, record[1]);
  if (!same_bytes(word, {reinterpret_cast<const u8*>(ids.data() + ids.size()), record[0]})) {
    return std::nullopt;
  }
  return ids;
}

}  // namespace bitmill
