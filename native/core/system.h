// The only calls to the operating system.
#pragma once

#include "core/types.h"

namespace bitmill {

// Asks for huge pages behind a large block, best before it is first touched. Only a hint.
void prefer_huge_pages(void* block, size_t bytes);

u64 process_id();

// Tells ThreadSanitizer that threads read a block in vectors while others write to it. C++ has no
// atomic load of a vector, so the code that does this must argue for its own safety.
void allow_races(const void* block, size_t bytes);

// Registers `before` to run before each fork, and `in_child` to run in the child. Returns whether
// that succeeded.
bool on_fork(void (*before)(), void (*in_child)());

// Zeroed memory for tables that are read at random. A page is allocated only when it is touched.
class Pages {
 public:
  // Only the first `huge_bytes` ask for huge pages: the first touch of one can stall a call for
  // milliseconds, so they are for what is filled at once.
  Pages(size_t bytes, size_t huge_bytes);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  u8* data() const { return aligned_; }

 private:
  size_t mapped_bytes_;
  void* mapped_;
  u8* aligned_;
};

}  // namespace bitmill
