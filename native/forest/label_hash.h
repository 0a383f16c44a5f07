#pragma once

#include "core/types.h"

namespace bitmill::forest {

// The number that CatBoost knows a label by: the low half of CityHash64, as first published.
// A label that is an integer is hashed as its decimal digits.
u32 hash_label(Bytes label);

}  // namespace bitmill::forest
