#include "core/system.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>

#ifdef BITMILL_THREAD_SANITIZER
extern "C" void AnnotateBenignRaceSized(const char*, int, const volatile void*, size_t,
                                        const char*);
#endif

namespace bitmill {

constexpr size_t kHugePage = size_t{2} << 20;

void prefer_huge_pages([[maybe_unused]] void* block, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes < kHugePage) return;
  const size_t into_page = reinterpret_cast<std::uintptr_t>(block) % sysconf(_SC_PAGESIZE);
  madvise(static_cast<u8*>(block) - into_page, bytes + into_page, MADV_HUGEPAGE);
#endif
}

u64 process_id() { return getpid(); }

void allow_races([[maybe_unused]] const void* block, [[maybe_unused]] size_t bytes) {
#ifdef BITMILL_THREAD_SANITIZER
  AnnotateBenignRaceSized(__FILE__, __LINE__, block, bytes, "read in vectors");
#endif
}

bool on_fork(void (*before)(), void (*in_child)()) {
  return pthread_atfork(before, nullptr, in_child) == 0;
}

Pages::Pages(size_t bytes, size_t huge_bytes)
    : mapped_bytes_(bytes + kHugePage),
      mapped_(mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0)) {
  if (mapped_ == MAP_FAILED) throw std::bad_alloc();
  aligned_ = static_cast<u8*>(mapped_) + -reinterpret_cast<std::uintptr_t>(mapped_) % kHugePage;
  prefer_huge_pages(aligned_, std::min(bytes, huge_bytes + -huge_bytes % kHugePage));
}

Pages::~Pages() { munmap(mapped_, mapped_bytes_); }

}  // namespace bitmill
