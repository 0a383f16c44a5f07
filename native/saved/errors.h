#pragma once

#include "core/errors.h"

namespace bitmill::saved {

// The image is sound, but another release made it.
struct VersionError : FormatError {
  using FormatError::FormatError;
  VersionError()
      : FormatError(
            "the image has the tables of another release; refresh it with "
            "`bitmill compile OLD --out NEW`") {}
};

// The image is sound, but what is asked of it runs only in Python.
struct UnsupportedError : FormatError {
  using FormatError::FormatError;
};

}  // namespace bitmill::saved
