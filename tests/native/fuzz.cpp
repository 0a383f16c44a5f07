// For libFuzzer, over the saved image that BITMILL_IMAGE names. See docs/contributing.md.
//
// An input is a count, so many patches of the image, and then a text or some rows. Nothing may
// crash, and on the sound image all instruction sets must agree.
#include <cstdlib>
#include <fstream>
#include <memory>
#include <sstream>

#include "saved/forest.h"
#include "saved/tokenizer.h"

namespace {

using namespace bitmill;

class Subject {
 public:
  // The image has a block of its own size, so that a read beyond it is caught.
  explicit Subject(const std::string& image)
      : copy_(static_cast<u8*>(std::aligned_alloc(64, image.size())), std::free) {
    const Bytes bytes(copy_.get(), image.copy(reinterpret_cast<char*>(copy_.get()), image.size()));
    for (const std::string& set : instruction_sets()) {
      if (image.substr(0, 64).find("forest") != std::string::npos) {
        forests_.push_back(std::make_unique<saved::Forest>(bytes, set));
      } else {
        tokenizers_.push_back(std::make_unique<saved::Tokenizer>(bytes, set));
      }
    }
  }

  bool sets_agree(std::string_view input) const {
    std::vector<std::string> results;
    for (const auto& forest : forests_) results.push_back(scored(*forest, input));
    for (const auto& tokenizer : tokenizers_) results.push_back(coded(*tokenizer, input));
    return std::ranges::count(results, results.back()) == std::ssize(results);
  }

 private:
  static std::string scored(const saved::Forest& forest, std::string_view input) {
    std::vector<double> values(input.size() - input.size() % forest.feature_count());
    for (size_t at = 0; at < values.size(); ++at) {
      const i8 byte = static_cast<i8>(input[at]);
      values[at] = byte % 8 ? byte / 2.0 : std::bit_cast<float>(byte << 24 | 0xFFFFFF);
    }
    const u64 rows = values.size() / forest.feature_count(), ends[]{rows / 3, rows};
    const std::vector<double> scores = forest.score(values, ends);
    return {reinterpret_cast<const char*>(scores.data()), scores.size() * sizeof(double)};
  }

  static std::string coded(const saved::Tokenizer& tokenizer, std::string_view text) try {
    const EncodedBatch batch = tokenizer.encode({&text, 1}, {true, text.size() % 2 == 0});
    std::vector<i64> ids(batch.ids.view().begin(), batch.ids.view().end());
    std::string result(reinterpret_cast<const char*>(ids.data()), ids.size() * sizeof(i64));
    for (size_t at = 1; at < text.size(); at += 2) ids.push_back(load<i16>(&text[at - 1]));
    return result + tokenizer.decode(ids, {text.size() % 3 == 0, true});
  } catch (const std::runtime_error& error) {
    return error.what();
  }

  std::unique_ptr<u8, void (*)(void*)> copy_;
  std::vector<std::unique_ptr<saved::Forest>> forests_;
  std::vector<std::unique_ptr<saved::Tokenizer>> tokenizers_;
};

std::string read_image() {
  std::ostringstream content;
  content << std::ifstream(std::getenv("BITMILL_IMAGE"), std::ios::binary).rdbuf();
  return content.str();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
  static const std::string image = read_image();
  static const Subject sound(image);
  const size_t patches = size && data[0] >= 0x80 ? 1 + data[0] % 4 : 0;
  if (size <= 5 * patches) return 0;
  const std::string_view input(reinterpret_cast<const char*>(data) + 1 + 5 * patches,
                               size - 1 - 5 * patches);
  if (!patches && !sound.sets_agree(input)) std::abort();
  if (!patches) return 0;

  std::string patched = image;
  for (const u8* patch = data + 1; patch < data + 1 + 5 * patches; patch += 5) {
    patched[load<u32>(patch) % patched.size()] = static_cast<char>(patch[4]);
  }
  try {
    Subject(patched).sets_agree(input);
  } catch (const std::runtime_error&) {
    // Refused, as it may be.
  }
  return 0;
}
