// Encodes, decodes and scores with a saved image, and with nothing but the standard library.
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <thread>

#include "core/system.h"
#include "saved/forest.h"
#include "saved/tokenizer.h"

namespace {

using namespace bitmill;

constexpr char kUsage[] = R"(usage: bitmill-driver COMMAND IMAGE < INPUT

  encode  UTF-8 text to ids
  decode  ids to text
  score   a row of numbers a line to raw scores; a blank line ends a group

BITMILL_SIMD and BITMILL_THREADS choose the instruction set and the number of threads.
)";

class FileInMemory {
 public:
  explicit FileInMemory(const char* path)
      : size_(std::filesystem::file_size(path)), pages_(size_, size_) {
    std::ifstream file(path, std::ios::binary);
    if (!file.read(reinterpret_cast<char*>(pages_.data()), size_)) {
      throw InputError(std::string("cannot read ") + path);
    }
  }
  Bytes bytes() const { return {pages_.data(), size_}; }

 private:
  size_t size_;
  Pages pages_;
};

std::string setting(const char* name, const std::string& usual) {
  const char* value = std::getenv(name);
  return value && *value ? value : usual;
}

i64 whole_number(const std::string& word) {
  i64 value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc() || *end || value < 0) throw InputError("expected a whole number");
  return value;
}

void encode(const saved::Tokenizer& tokenizer, size_t threads) {
  std::ostringstream input;
  input << std::cin.rdbuf();
  const std::string text = input.str();
  const std::string_view texts[]{text};
  const EncodedBatch batch = tokenizer.encode(texts, tokenizer.usual_options(), threads);
  const char* gap = "";
  for (const u32 id : batch.ids.view()) std::cout << std::exchange(gap, " ") << id;
  std::cout << '\n';
}

void decode(const saved::Tokenizer& tokenizer) {
  std::vector<i64> ids;
  for (std::string word; std::cin >> word;) ids.push_back(whole_number(word));
  std::cout << tokenizer.decode(ids);
}

std::vector<double> numbers_in(const std::string& line) {
  std::vector<double> numbers;
  std::istringstream words(line);
  for (std::string word; words >> word;) {
    char* end;
    numbers.push_back(std::strtod(word.c_str(), &end));
    if (*end) throw InputError("expected numbers or nan, with spaces between them");
  }
  return numbers;
}

void score(const saved::Forest& forest, size_t threads) {
  std::vector<double> values;
  std::vector<u64> group_ends{0};
  for (std::string line; std::getline(std::cin, line);) {
    const std::vector<double> row = numbers_in(line);
    if (row.empty()) {
      group_ends.push_back(group_ends.back());
    } else if (row.size() == forest.feature_count()) {
      values.insert(values.end(), row.begin(), row.end());
      ++group_ends.back();
    } else {
      throw InputError("row " + std::to_string(group_ends.back() + 1) + " does not have " +
                       std::to_string(forest.feature_count()) + " values");
    }
  }
  std::cout.precision(17);
  size_t written = 0;
  for (const double value : forest.score(values, group_ends, threads)) {
    std::cout << value << (++written % forest.output_count() ? ' ' : '\n');
  }
}

}  // namespace

int main(int count, char** arguments) try {
  const std::string command = count == 3 ? arguments[1] : "";
  if (command != "encode" && command != "decode" && command != "score") {
    std::cerr << kUsage;
    return 2;
  }
  std::ios::sync_with_stdio(false);
  const std::string set = setting("BITMILL_SIMD", instruction_sets().front());
  const std::string cpus = std::to_string(std::thread::hardware_concurrency());
  const size_t threads = std::clamp<i64>(whole_number(setting("BITMILL_THREADS", cpus)), 1, 256);
  const FileInMemory image(arguments[2]);
  if (command == "encode") encode(saved::Tokenizer(image.bytes(), set), threads);
  if (command == "decode") decode(saved::Tokenizer(image.bytes(), set));
  if (command == "score") score(saved::Forest(image.bytes(), set), threads);
  if (!std::cout.flush()) throw std::runtime_error("cannot write the output");
} catch (const std::exception& error) {
  std::cerr << "bitmill-driver: " << error.what() << '\n';
  return 1;
}
