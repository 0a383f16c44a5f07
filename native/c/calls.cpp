#include "c/calls.h"

#include <algorithm>
#include <cstdint>

struct bitmill_error {
  bitmill_status status;
  std::string message;
};

namespace bitmill::c {
namespace {

// Given out when there is no memory for another. Its message is short enough to need none.
bitmill_error out_of_memory{BITMILL_ERROR_MEMORY, "out of memory"};

bitmill_status fail(bitmill_error** error, bitmill_status status, const char* message) noexcept {
  try {
    if (error) *error = new bitmill_error{status, message};
    return status;
  } catch (const std::bad_alloc&) {
    *error = &out_of_memory;
    return BITMILL_ERROR_MEMORY;
  }
}

}  // namespace

bitmill_status report(bitmill_error** error) noexcept {
  try {
    throw;
  } catch (const ArgumentError& cause) {
    return fail(error, BITMILL_ERROR_ARGUMENT, cause.what());
  } catch (const InputError& cause) {
    return fail(error, BITMILL_ERROR_INPUT, cause.what());
  } catch (const FileError& cause) {
    return fail(error, BITMILL_ERROR_FILE, cause.what());
  } catch (const saved::VersionError& cause) {
    return fail(error, BITMILL_ERROR_VERSION, cause.what());
  } catch (const saved::UnsupportedError& cause) {
    return fail(error, BITMILL_ERROR_UNSUPPORTED, cause.what());
  } catch (const FormatError& cause) {
    return fail(error, BITMILL_ERROR_FORMAT, cause.what());
  } catch (const LimitError& cause) {
    return fail(error, BITMILL_ERROR_LIMIT, cause.what());
  } catch (const std::bad_alloc&) {
    return fail(error, BITMILL_ERROR_MEMORY, "out of memory");
  } catch (const std::length_error&) {
    return fail(error, BITMILL_ERROR_MEMORY, "out of memory");
  } catch (const std::exception& cause) {
    return fail(error, BITMILL_ERROR_INTERNAL, cause.what());
  } catch (...) {
    return fail(error, BITMILL_ERROR_INTERNAL, "an unknown exception");
  }
}

void check_array(const void* data, size_t count, size_t item_size, const char* name) {
  constexpr auto kMostBytes = std::min<std::uint64_t>(PTRDIFF_MAX, std::uint64_t{1} << 47);
  if (count > kMostBytes / item_size) {
    throw ArgumentError(std::string(name) + " cannot have a size of " + std::to_string(count));
  }
  if (count && !data) throw ArgumentError(std::string(name) + " is null, but its size is not 0");
}

void check_flags(uint32_t flags, uint32_t known) {
  if (const uint32_t unknown = flags & ~known) {
    throw ArgumentError("this call does not take the flag " + std::to_string(unknown & -unknown));
  }
}

}  // namespace bitmill::c

bitmill_status bitmill_error_status(const bitmill_error* error) {
  return error ? error->status : BITMILL_OK;
}

const char* bitmill_error_message(const bitmill_error* error) {
  return error ? error->message.c_str() : nullptr;
}

void bitmill_error_free(bitmill_error* error) {
  if (error != &bitmill::c::out_of_memory) delete error;
}

const char* bitmill_version(void) { return BITMILL_VERSION; }
