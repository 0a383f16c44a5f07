// Puts combining marks in their canonical order and, given the tables of NFC, decomposes and
// composes around that. Text that passes Unicode's quick check is not touched.
#include "tokenizer/steps/rewriter.h"
#include "tokenizer/text/char_finder.h"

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

class Marks final : public Step {
 public:
  Marks(const Image& image, const Kernels& kernels)
      : kernels_(kernels),
        finder_(image.section("traits")),
        traits_(finder_.table),
        decomposable_(image.array<u32>("decomposable")),
        parts_(image.indices("parts", CodeTable::kCodePoints)),
        part_starts_(image.starts("part_starts", parts_.size())),
        pairs_(image.array<u64>("pairs")),
        composites_(image.indices("composites", CodeTable::kCodePoints, pairs_.size())) {
    check_table(part_starts_.size() == decomposable_.size() + 1, "part_starts");
  }

  void apply(Workbench& bench) const override {
    const size_t size = bench.window.text.size();
    if (!bench.find(kernels_, finder_)) return;
    if (next_suspect(bench, 0, size) == size) return;

    const u8* text = bench.window.text.data();
    std::vector<Character> codes;
    std::vector<u32> originals;  // their places, after that of the character before the cluster
    rewrite(bench, [&](size_t begin, size_t end, auto& out) {
      for (size_t suspect; (suspect = next_suspect(bench, out.at(), end)) < end;) {
        // A cluster reaches from one inert character up to the next.
        size_t at = suspect;
        while (at > out.at() && traits_[utf8::read_back(text, at)]) {
        }
        out.keep(at);
        codes.clear();
        originals.assign(1, at - (at > begin));
        while (at < end && (at < suspect || traits_[utf8::code_at(text, at)])) {
          const Window& window = bench.window;
          const bool is_added =
              at > begin && (tracks<decltype(out)> ? window.sources[at] == window.sources[at - 1]
                                                   : at < window.origin);
          if (!is_added) originals.push_back(at);
          decompose({utf8::read(text, at), !is_added}, codes);
        }
        reorder(codes);
        if (!pairs_.empty()) compose(codes);
        // As in tokenizers, the characters take the originals' positions in order, even if they
        // were reordered.
        u8* const bytes = bench.scratch.reuse(4);
        size_t taken = 0;
        for (const Character each : codes) {
          out.skip(originals[taken + (each.originals > 0)]);
          out.put({bytes, utf8::write(each.code, bytes)});
          taken += each.originals;
        }
        out.skip(at);
      }
    });
  }

 private:
  struct Character {
    u32 code;
    u32 originals;  // how many characters of the text it stands for
  };

  // A character's traits: its place in the order of combining classes, and this flag if it may be
  // replaced or join the one before. A character without traits is inert.
  static constexpr u8 kMayChange = 0x80;

  u8 order(u32 code) const { return traits_[code] & ~kMayChange; }

  size_t next_suspect(const Workbench& bench, size_t begin, size_t end) const {
    const u8* text = bench.window.text.data();
    for (size_t at = begin; (at = bench.candidates.next(at, end)) < end;
         at += utf8::width(text[at])) {
      const u8 traits = traits_[utf8::code_at(text, at)];
      if (traits & kMayChange) return at;
      if (traits && at > begin && order(utf8::code_before(text, at)) > traits) return at;
    }
    return end;
  }

  [[gnu::noinline]] void decompose(Character character, std::vector<Character>& codes) const {
    const u32 code = character.code;
    const auto found = std::ranges::lower_bound(decomposable_, code);
    if (found == decomposable_.end() || *found != code) return codes.push_back(character);
    const size_t index = found - decomposable_.begin();
    for (u32 at = part_starts_[index]; at < part_starts_[index + 1]; ++at)
      codes.push_back({parts_[at], std::exchange(character.originals, 0)});
  }

  void reorder(std::vector<Character>& codes) const {
    const auto order_of = [&](Character each) { return order(each.code); };
    for (auto marks = codes.begin(); marks != codes.end();) {
      marks = std::find_if(marks, codes.end(), order_of);
      const auto end = std::find_if_not(marks, codes.end(), order_of);
      if (end - marks > 1) sort_marks({marks, end});
      marks = end;
    }
  }

  [[gnu::noinline]] void sort_marks(std::span<Character> marks) const {
    std::ranges::stable_sort(marks, {}, [&](Character each) { return order(each.code); });
  }

  // The character that two compose into, or 0 if they do not compose.
  u32 composite(u32 first, u32 second) const {
    const u64 pair = u64{first} << 32 | second;
    const auto found = std::ranges::lower_bound(pairs_, pair);
    if (found != pairs_.end() && *found == pair) return composites_[found - pairs_.begin()];
    return compose_hangul(first, second);
  }

  void compose(std::vector<Character>& codes) const {
    Character* starter = nullptr;
    Character* kept = codes.data();
    for (const Character each : codes) {
      const bool reaches =
          starter && (kept - 1 == starter || order(kept[-1].code) < order(each.code));
      if (const u32 both = reaches ? composite(starter->code, each.code) : 0) {
        *starter = {both, starter->originals + each.originals};
        continue;
      }
      if (order(each.code) == 0) starter = kept;
      *kept++ = each;
    }
    codes.resize(kept - codes.data());
  }

  const Kernels& kernels_;
  CharFinder finder_;
  CodeTable traits_;
  std::span<const u32> decomposable_;
  Indices parts_, part_starts_;
  std::span<const u64> pairs_;  // sorted; each is first << 32 | second
  Indices composites_;
};

}  // namespace

StepPointer marks_step(const Image& image, const Kernels& kernels) {
  return std::make_unique<Marks>(image, kernels);
}

}  // namespace bitmill
