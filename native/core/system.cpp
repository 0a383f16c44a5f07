#include "core/system.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <new>
#include <thread>

#include "core/cpus.h"

#ifdef BITMILL_THREAD_SANITIZER
extern "C" void AnnotateBenignRaceSized(const char*, int, const volatile void*, size_t,
                                        const char*);
#endif

namespace bitmill {

#ifdef _WIN32

namespace {

void* map_zeros(size_t bytes) {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void unmap(void* block, size_t) { VirtualFree(block, 0, MEM_RELEASE); }

// Idle helper threads wait in this library's code, so FreeLibrary must not take it away.
[[maybe_unused]] const bool kStaysLoaded = [] {
  static const wchar_t kWithin = 0;
  HMODULE library;
  return GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                            &kWithin, &library) != 0;
}();

}  // namespace

u64 process_id() { return GetCurrentProcessId(); }

bool on_fork(void (*)(), void (*)()) { return true; }  // Windows has no fork

#else

namespace {

void* map_zeros(size_t bytes) {
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  return block == MAP_FAILED ? nullptr : block;
}

void unmap(void* block, size_t bytes) { munmap(block, bytes); }

}  // namespace

u64 process_id() { return getpid(); }

bool on_fork(void (*before)(), void (*in_child)()) {
  return pthread_atfork(before, nullptr, in_child) == 0;
}

#endif

size_t usable_cpus() {
#ifdef __linux__
  if (cpu_set_t cpus; sched_getaffinity(0, sizeof cpus, &cpus) == 0) return CPU_COUNT(&cpus);
#endif
  return std::max(std::thread::hardware_concurrency(), 1u);
}

constexpr size_t kHugePage = size_t{2} << 20;

void prefer_huge_pages([[maybe_unused]] void* block, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes < kHugePage) return;
  const size_t into_page = reinterpret_cast<std::uintptr_t>(block) % sysconf(_SC_PAGESIZE);
  madvise(static_cast<u8*>(block) - into_page, bytes + into_page, MADV_HUGEPAGE);
#endif
}

void allow_races([[maybe_unused]] const void* block, [[maybe_unused]] size_t bytes) {
#ifdef BITMILL_THREAD_SANITIZER
  AnnotateBenignRaceSized(__FILE__, __LINE__, block, bytes, "read in vectors");
#endif
}

Pages::Pages(size_t bytes, size_t huge_bytes)
    : mapped_bytes_(bytes + kHugePage), mapped_(map_zeros(mapped_bytes_)) {
  if (!mapped_) throw std::bad_alloc();
  aligned_ = static_cast<u8*>(mapped_) + -reinterpret_cast<std::uintptr_t>(mapped_) % kHugePage;
  prefer_huge_pages(aligned_, std::min(bytes, huge_bytes + -huge_bytes % kHugePage));
}

Pages::~Pages() { unmap(mapped_, mapped_bytes_); }

}  // namespace bitmill
