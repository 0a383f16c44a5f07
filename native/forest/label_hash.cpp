#include "forest/label_hash.h"

#include <utility>

namespace bitmill::forest {
namespace {

class CityHash {
 public:
  explicit CityHash(Bytes text) : text_(text.data()), size_(text.size()) {}

  u64 value() const {
    if (size_ <= 16) return of_short();
    if (size_ <= 32) return of_two_pairs();
    return size_ <= 64 ? of_two_halves() : of_blocks();
  }

 private:
  static constexpr u64 kPrimes[]{0xc3a5c85c97cb3127, 0xb492b66fbe98f273, 0x9ae16a3b2f90404f,
                                 0xc949d7c7509e6557};

  struct Lane {
    u64 sum, mix;
  };

  static u64 fold(u64 word) { return word ^ word >> 47; }

  static u64 merge(u64 low, u64 high) {
    constexpr u64 kFactor = 0x9ddfea08eb382d69;
    return fold((high ^ fold((low ^ high) * kFactor)) * kFactor) * kFactor;
  }

  u64 word(size_t at) const { return load<u64>(text_ + at); }
  u64 from_end(size_t distance) const { return word(size_ - distance); }

  u64 of_short() const {
    if (size_ > 8) {
      return merge(word(0), std::rotr(from_end(8) + size_, static_cast<int>(size_))) ^ from_end(8);
    }
    if (size_ >= 4) return merge(size_ + 8 * u64{load<u32>(text_)}, load<u32>(text_ + size_ - 4));
    if (size_ == 0) return kPrimes[2];
    const u64 front = text_[0] + 256 * text_[size_ / 2], back = size_ + 4 * text_[size_ - 1];
    return fold(front * kPrimes[2] ^ back * kPrimes[3]) * kPrimes[2];
  }

  u64 of_two_pairs() const {
    const u64 head = word(0) * kPrimes[1], tail = from_end(8) * kPrimes[2];
    return merge(std::rotr(head - word(8), 43) + std::rotr(tail, 30) + from_end(16) * kPrimes[0],
                 head + std::rotr(word(8) ^ kPrimes[3], 20) - tail + size_);
  }

  // Digests the 32 bytes from `at`, with a seed added to their first word.
  Lane half(size_t at, u64 seed) const {
    const u64 one = seed + word(at), two = one + word(at + 8), three = two + word(at + 16);
    const u64 last = word(at + 24);
    return {three + last, std::rotr(one + last, 52) + std::rotr(one, 37) + std::rotr(two, 7) +
                              std::rotr(three, 31)};
  }

  u64 of_two_halves() const {
    const Lane front = half(0, (size_ + from_end(16)) * kPrimes[0]);
    const Lane back = half(size_ - 32, word(16));
    const u64 both =
        fold((front.sum + back.mix) * kPrimes[2] + (back.sum + front.mix) * kPrimes[0]);
    return fold(both * kPrimes[0] + front.mix) * kPrimes[2];
  }

  Lane absorb(size_t at, Lane seed) const {
    const u64 one = seed.sum + word(at), three = one + word(at + 8) + word(at + 16);
    const u64 last = word(at + 24);
    return {three + last, std::rotr(seed.mix + one + last, 21) + std::rotr(three, 44) + one};
  }

  // The last 64 bytes seed the state, which then takes in each earlier block of 64.
  u64 of_blocks() const {
    constexpr u64 kPrime = kPrimes[1];
    const u64 seed = from_end(16) ^ kPrime;
    Lane front = absorb(size_ - 64, {size_, seed});
    Lane back = absorb(size_ - 32, {size_ * kPrime, kPrimes[0]});
    u64 spare = (from_end(56) ^ kPrimes[0]) + fold(front.mix) * kPrime;
    u64 first = std::rotr(spare + word(0), 39) * kPrime, second = std::rotr(seed, 33) * kPrime;
    for (size_t at = 0; at + 64 < size_; at += 64) {
      first = std::rotr(first + second + front.sum + word(at + 16), 37) * kPrime ^ back.mix;
      second = std::rotr(second + front.mix + word(at + 48), 42) * kPrime ^ front.sum;
      spare = std::rotr(spare ^ back.sum, 33);
      front = absorb(at, {front.mix * kPrime, first + back.sum});
      back = absorb(at + 32, {spare + back.mix, second});
      std::swap(first, spare);
    }
    return merge(merge(front.sum, back.sum) + fold(second) * kPrime + spare,
                 merge(front.mix, back.mix) + first);
  }

  const u8* text_;
  size_t size_;
};

}  // namespace

u32 hash_label(Bytes label) { return static_cast<u32>(CityHash(label).value()); }

}  // namespace bitmill::forest
