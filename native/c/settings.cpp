#include "c/settings.h"

#include <cstdlib>
#include <string_view>

#include "core/cpus.h"
#include "core/simd/instruction_sets.h"

namespace bitmill::c {
namespace {

constexpr size_t kMostThreads = 256;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::string_view stripped(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

}  // namespace

std::string instruction_set() {
  const std::vector<std::string> available = instruction_sets();
  const std::string chosen(variable("BITMILL_SIMD"));
  if (chosen.empty()) return available.front();
  if (std::ranges::count(available, chosen)) return chosen;
  std::string choices;
  for (const std::string& set : available) choices += (choices.empty() ? "" : " or ") + set;
  throw InputError("BITMILL_SIMD is '" + chosen + "', but here it can be " + choices);
}

size_t thread_count(size_t requested) {
  if (requested) return std::min(requested, kMostThreads);
  const std::string_view setting = stripped(variable("BITMILL_THREADS"));
  if (setting.empty()) return std::clamp<size_t>(usable_cpus(), 1, kMostThreads);
  size_t count = 0;
  if (setting.find_first_not_of("0123456789") == setting.npos) {
    for (const char digit : setting) count = std::min(10 * count + (digit - '0'), kMostThreads);
  }
  if (count) return count;
  throw InputError("BITMILL_THREADS must be a positive whole number, not '" + std::string(setting) +
                   "'");
}

}  // namespace bitmill::c
