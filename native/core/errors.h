// Each of these reaches Python as the bitmill error of the same name.
#pragma once

#include <stdexcept>

namespace bitmill {

struct FormatError : std::runtime_error {
  using runtime_error::runtime_error;
};

struct InputError : std::runtime_error {
  using runtime_error::runtime_error;
};

struct LimitError : std::runtime_error {
  using runtime_error::runtime_error;
};

}  // namespace bitmill
