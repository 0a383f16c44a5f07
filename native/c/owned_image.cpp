#include "c/owned_image.h"

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "c/calls.h"
#include "core/system.h"

namespace bitmill::c {

OwnedImage::OwnedImage(size_t size)
    : data_(static_cast<u8*>(operator new(size, kAlignment))), size_(size) {
  prefer_huge_pages(data_.get(), size);
}

OwnedImage OwnedImage::read(const char* utf8_path) {
  const std::string name(&required(utf8_path, "path"));
  const auto unreadable = [&](const std::string& cause) {
    return FileError("cannot read '" + name + "': " + cause);
  };
  std::filesystem::path path;
  try {
    path = std::u8string(name.begin(), name.end());
  } catch (const std::system_error&) {
    throw unreadable("the path is not UTF-8");
  }
  std::error_code failure;
  if (!std::filesystem::is_regular_file(path, failure)) {
    throw unreadable(failure ? failure.message() : "it is not a regular file");
  }
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) throw unreadable(std::generic_category().message(errno));
  const u64 size = file.tellg();
  const auto read_start = [&](u8* to, size_t count) {
    if (!file.seekg(0).read(reinterpret_cast<char*>(to), count)) throw unreadable("a read failed");
    return Bytes(to, count);
  };

  u8 header[saved::File::kHeader];  // first, since another kind of file may be huge
  saved::File::check_header(read_start(header, std::min<u64>(size, sizeof header)), size);
  OwnedImage owned(size);
  saved::File::verify(read_start(owned.data_.get(), size));
  return owned;
}

OwnedImage OwnedImage::copy(const void* image, size_t size) {
  const Bytes bytes = array(static_cast<const u8*>(image), size, "image");
  saved::File::check_header(bytes, size);
  OwnedImage owned(size);
  std::ranges::copy(bytes, owned.data_.get());
  saved::File::verify(owned.bytes());
  return owned;
}

}  // namespace bitmill::c
