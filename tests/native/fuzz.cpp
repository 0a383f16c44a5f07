// For libFuzzer: the C interface, over the image that BITMILL_IMAGE names. See docs/c.md.
//
// An input's first byte chooses what is tried, and its end is a text or some rows.
#include <fstream>

#include "calls.h"
#include "core/simd/instruction_sets.h"
#include "saved/checksum.h"

namespace {

using namespace bitmill;

constexpr size_t kJsonSizeAt = 12, kSizeAt = 16, kChecksumAt = 24, kJsonAt = 40;

const std::string image = all_of(std::ifstream(std::getenv("BITMILL_IMAGE"), std::ios::binary));

// Takes a number from the input's start.
template <class T>
T take(std::string_view& input) {
  T value = 0;
  input.remove_prefix(input.copy(reinterpret_cast<char*>(&value), sizeof value));
  return value;
}

Model opened(const std::string& bytes, const std::string& instruction_set) {
  setenv("BITMILL_SIMD", instruction_set.c_str(), true);
  return Model(bytes);
}

const std::vector<Model>& on_each_set() {
  static const std::vector<Model> models = [] {
    std::vector<Model> all;
    for (const std::string& set : instruction_sets()) CHECK(all.emplace_back(opened(image, set)));
    return all;
  }();
  return models;
}

void compare_sets(std::string_view input) {
  const Calls first(on_each_set().back(), input, 1);
  for (const Model& model : on_each_set())
    CHECK(Calls(model, input, 2).results() == first.results());
}

void give_a_bad_argument(std::string_view input) {
  const size_t spoilt = 1 + take<u8>(input);
  Calls(on_each_set().front(), input, 1, spoilt);

  bitmill_tokenizer* tokenizer;
  bitmill_forest* forest;
  const char* const data = spoilt % 2 ? image.data() : nullptr;
  const size_t size = data ? SIZE_MAX - spoilt : spoilt;
  CHECK(bitmill_tokenizer_from_memory(data, size, &tokenizer, nullptr) == BITMILL_ERROR_ARGUMENT);
  CHECK(bitmill_forest_from_memory(data, size, &forest, nullptr) == BITMILL_ERROR_ARGUMENT);
  CHECK(!tokenizer && !forest);
}

// Half of the changes are to the header and the JSON, which are small but have most of the sizes.
std::string damaged(std::string_view& input) {
  std::string bytes = image;
  const size_t json_end = kJsonAt + load<u32>(&image[kJsonSizeAt]);
  const u8 kind = take<u8>(input);
  for (int change = 0; change <= kind % 4; ++change) {
    const u32 place = take<u32>(input);
    const size_t at = place / 2 % (place % 2 ? json_end : bytes.size());
    const u8 value = take<u8>(input);
    const bool keeps_a_digit = at < json_end && std::isdigit(u8(bytes[at])) && value >= 0x80;
    bytes[at] = static_cast<char>(keeps_a_digit ? '0' + value % 10 : value);
  }
  if (kind >= 0xF0) bytes.resize(take<u32>(input) % bytes.size());
  return bytes;
}

void repair_header(std::string& bytes) {
  const u64 size = bytes.size();
  if (size < kJsonAt + 256) return;
  const auto sum = saved::checksum({reinterpret_cast<const u8*>(&bytes[kJsonAt]), size - kJsonAt});
  std::memcpy(&bytes[kSizeAt], &size, sizeof size);
  std::memcpy(&bytes[kChecksumAt], sum.data(), sum.size());
}

void damage_the_image(std::string_view input, bool is_repaired) {
  const std::vector<std::string> sets = instruction_sets();
  std::string bytes = damaged(input);
  if (is_repaired) repair_header(bytes);
  const Model model = opened(bytes, sets[input.size() % sets.size()]);
  // Nothing guards the JSON's size, so it may grow into the padding if the JSON still parses.
  if (!is_repaired && bytes.substr(std::min(kSizeAt, bytes.size())) != image.substr(kSizeAt)) {
    CHECK(!model);
  }
  Calls(model, input, 1);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
  std::string_view input(reinterpret_cast<const char*>(data), size);
  const u8 choice = take<u8>(input) % 8;
  if (choice < 2) compare_sets(input);
  if (choice == 2) give_a_bad_argument(input);
  if (choice > 2) damage_the_image(input, choice > 3);
  return 0;
}
