// Threads share one new handle of the image that the argument names, and use it on the standard
// input. Each must get what a thread alone gets. `make drivers` runs this under ThreadSanitizer.
#include <fstream>
#include <iostream>
#include <thread>

#include "calls.h"

int main(int, char** arguments) {
  const std::string image = all_of(std::ifstream(arguments[1], std::ios::binary));
  const std::string input = all_of(std::cin);
  const Model alone(image), shared(image);
  CHECK(shared);
  std::vector<std::pair<std::string_view, std::string>> cases;
  for (size_t cut = 0; cut < 8; ++cut) {  // the size chooses the flags
    const std::string_view text = std::string_view(input).substr(cut);
    cases.emplace_back(text, Calls(alone, text, 1).results());
  }
  std::vector<std::thread> threads;
  for (size_t most = 0; most < 4; ++most) {
    threads.emplace_back([&, most] {
      for (const auto& [text, right] : cases) CHECK(Calls(shared, text, most).results() == right);
    });
  }
  for (std::thread& thread : threads) thread.join();
  std::cout << "the same";
}
