// Uses the released C++ classes as a program of the first release may. tests/c runs it.
//
// Prints a text's ids, the text that they decode to, and the raw scores of one row.
#include <filesystem>
#include <fstream>
#include <iostream>

#include "core/system.h"
#include "saved/forest.h"
#include "saved/tokenizer.h"

using namespace bitmill;

struct FileInMemory {
  explicit FileInMemory(const char* path)
      : size(std::filesystem::file_size(path)), pages(size, size) {
    std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(pages.data()), size);
  }
  Bytes bytes() const { return {pages.data(), size}; }

  size_t size;
  Pages pages;
};

// The arguments are a tokenizer's image, a forest's, the text, and the row's values.
int main(int count, char** arguments) {
  const FileInMemory tokenizer_image(arguments[1]), forest_image(arguments[2]);
  const saved::Tokenizer tokenizer(tokenizer_image.bytes());
  const std::string_view texts[]{arguments[3]};
  const EncodedBatch batch = tokenizer.encode(texts, tokenizer.usual_options());
  const std::vector<i64> ids(batch.ids.view().begin(), batch.ids.view().end());
  for (const i64 id : ids) std::cout << id << ' ';
  std::cout << '\n' << tokenizer.decode(ids) << '\n';

  const saved::Forest forest(forest_image.bytes(), "portable");
  std::vector<double> row;
  for (int at = 4; at < count; ++at) row.push_back(std::stod(arguments[at]));
  const u64 group_ends[]{row.size() / forest.feature_count()};
  std::cout.precision(17);
  for (const double score : forest.score(row, group_ends)) std::cout << score << ' ';
  std::cout << '\n';
}
