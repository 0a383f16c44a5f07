#pragma once

#include "core/types.h"

namespace bitmill {

// What happens to a byte or character that the vocabulary lacks.
enum class Missing : u8 {
  kNone,
  kDropped,       // before merging, so that its neighbours may join
  kUnknown,       // one unknown token each
  kFusedUnknown,  // one for each run
  kError,
  kSkipped,  // no token, and its neighbours stay apart
};

}  // namespace bitmill
