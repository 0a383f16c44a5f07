#pragma once

#include <array>

#include "core/types.h"

namespace bitmill::saved {

// The XXH3-128 digest of more than 240 bytes. XXH3 has other formulas for fewer, but an image's
// tail alone is longer.
std::array<u8, 16> checksum(Bytes bytes);

}  // namespace bitmill::saved
