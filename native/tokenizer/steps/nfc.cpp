// Normalization form C. Text that passes Unicode's quick check is not touched.
#include "tokenizer/steps/step.h"
#include "tokenizer/text/code_table.h"
#include "tokenizer/text/utf8.h"

namespace bitmill {
namespace {

// Hangul syllables compose by arithmetic. They need no decomposing: nothing can come between
// their parts, so they would only compose again.
u32 compose_hangul(u32 first, u32 second) {
  constexpr u32 kSyllable = 0xAC00, kLead = 0x1100, kVowel = 0x1161, kTail = 0x11A7;
  constexpr u32 kLeads = 19, kVowels = 21, kTails = 28;
  if (first - kLead < kLeads && second - kVowel < kVowels) {
    return kSyllable + ((first - kLead) * kVowels + second - kVowel) * kTails;
  }
  const bool lacks_tail =
      first - kSyllable < kLeads * kVowels * kTails && (first - kSyllable) % kTails == 0;
  return lacks_tail && second > kTail && second < kTail + kTails ? first + second - kTail : 0;
}

class Nfc final : public Step {
 public:
  Nfc(const Image& image, const Kernels& kernels)
      : kernels_(kernels),
        openings_(image.data<u8>("openings")),
        traits_(image.section("traits")),
        decomposable_(image.array<u32>("decomposable")),
        part_starts_(image.data<u32>("part_starts")),
        parts_(image.data<u32>("parts")),
        pairs_(image.array<u64>("pairs")),
        composites_(image.data<u32>("composites")) {}

  void apply(Workbench& bench) const override {
    Window& window = bench.window;
    const size_t size = window.text.size();
    if (!kernels_.find_byte_pairs(window.text.view(), openings_, bench.candidates)) return;
    if (next_suspect(bench, 0, size) == size) return;

    ++bench.counters[Counters::kNormalizedWindows];
    const u8* text = window.text.data();
    std::vector<u32> codes;
    window.rewrite(bench.spare, [&](size_t copied, size_t end, Buffer<u8>& to) {
      for (size_t at; (at = next_suspect(bench, copied, end)) < end;) {
        // A cluster reaches from one inert character up to the next.
        size_t start = at;
        while (start > copied && traits_[utf8::read_back(text, start)]) {
        }
        to.append(window.slice(copied, start));
        codes.clear();
        for (copied = start;
             copied < end && (copied < at || traits_[utf8::code_at(text, copied)]);) {
          decompose(utf8::read(text, copied), codes);
        }
        reorder(codes);
        compose(codes);
        u8* const out = to.room(4 * codes.size());
        u8* next = out;
        for (const u32 code : codes) next = utf8::write(code, next);
        to.advance(next - out);
      }
      to.append(window.slice(copied, end));
    });
  }

 private:
  // A character's traits: its place in the order of combining classes, and this flag if it may be
  // replaced or join the one before. A character without traits is inert.
  static constexpr u8 kMayChange = 0x80;

  u8 order(u32 code) const { return traits_[code] & ~kMayChange; }

  size_t next_suspect(const Workbench& bench, size_t begin, size_t end) const {
    const u8* text = bench.window.text.data();
    for (size_t at = begin; (at = bench.candidates.next(at, end)) < end; ++at) {
      const u8 traits = traits_[utf8::code_at(text, at)];
      if (traits & kMayChange) return at;
      if (traits && at > begin && order(utf8::code_before(text, at)) > traits) return at;
    }
    return end;
  }

  void decompose(u32 code, std::vector<u32>& codes) const {
    const auto found = std::ranges::lower_bound(decomposable_, code);
    if (found == decomposable_.end() || *found != code) return codes.push_back(code);
    const size_t index = found - decomposable_.begin();
    codes.insert(codes.end(), parts_ + part_starts_[index], parts_ + part_starts_[index + 1]);
  }

  void reorder(std::vector<u32>& codes) const {
    const auto order_of = [&](u32 code) { return order(code); };
    for (auto marks = codes.begin(); marks != codes.end();) {
      marks = std::find_if(marks, codes.end(), order_of);
      const auto end = std::find_if_not(marks, codes.end(), order_of);
      if (end - marks > 1) std::ranges::stable_sort(marks, end, {}, order_of);
      marks = end;
    }
  }

  // The character that two compose into, or 0.
  u32 composite(u32 first, u32 second) const {
    const u64 pair = u64{first} << 32 | second;
    const auto found = std::ranges::lower_bound(pairs_, pair);
    if (found != pairs_.end() && *found == pair) return composites_[found - pairs_.begin()];
    return compose_hangul(first, second);
  }

  void compose(std::vector<u32>& codes) const {
    u32* starter = nullptr;
    u32* kept = codes.data();
    for (const u32 code : codes) {
      const bool reaches = starter && (kept - 1 == starter || order(kept[-1]) < order(code));
      if (const u32 both = reaches ? composite(*starter, code) : 0) {
        *starter = both;
        continue;
      }
      if (order(code) == 0) starter = kept;
      *kept++ = code;
    }
    codes.resize(kept - codes.data());
  }

  const Kernels& kernels_;
  const u8* openings_;  // the first bytes and second bytes of the characters that have traits
  CodeTable traits_;
  std::span<const u32> decomposable_;
  const u32* part_starts_;
  const u32* parts_;
  std::span<const u64> pairs_;
  const u32* composites_;
};

}  // namespace

StepPointer nfc_step(const Image& image, const Kernels& kernels) {
  return std::make_unique<Nfc>(image, kernels);
}

}  // namespace bitmill
