#include "saved/file.h"

#include "saved/checksum.h"

namespace bitmill::saved {

constexpr size_t kTail = 256;

void File::check_header(Bytes start, u64 size) {
  if (start.size() < kHeader || std::memcmp(start.data(), "\211bitmill", 8) != 0) {
    throw FormatError("this is not a bitmill image; make one with `bitmill compile`");
  }
  if (load<u32>(&start[8]) != 1) {
    throw VersionError(
        "the image has a format of a later release; upgrade this library, or run "
        "`bitmill compile` on the model again");
  }
  if (load<u64>(&start[16]) != size || size < kHeader + kTail) {
    throw FormatError("the image is truncated or damaged; copy or compile it again");
  }
}

void File::verify(Bytes bytes) {
  check_header(bytes, bytes.size());
  if (!same_bytes(checksum(bytes.subspan(kHeader)), bytes.subspan(24, 16))) {
    throw FormatError("the image is damaged: its checksum is wrong; copy or compile it again");
  }
}

File::File(Bytes bytes, std::string_view kind, u64 tables_version, u64 earlier) {
  check_header(bytes, bytes.size());
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % kAlignment) {
    throw InputError("an image's address must be a multiple of 64");
  }
  const u64 json_size = load<u32>(&bytes[12]), json_end = kHeader + json_size;
  const u64 start = json_end + -json_end % kAlignment;
  if (start > bytes.size() - kTail) throw FormatError("the image is truncated or damaged");
  sections_ = Json({reinterpret_cast<const char*>(&bytes[kHeader]), json_size});
  arrays_ = bytes.subspan(start, bytes.size() - kTail - start);
  if (!sections_["kind"].string().ends_with(kind)) {  // a forest may be an "extended forest"
    throw FormatError("this is not the image of a " + std::string(kind));
  }
  if (tables_version - sections_["tables_version"].number() > earlier) {
    throw VersionError();
  }
}

Image File::tables(Json arrays) const {
  Image image;
  for (const auto& [name, reference] : arrays.members()) {
    const auto [bytes, item_size] = find(reference);
    image.add(std::string(name), bytes, item_size);
  }
  return image;
}

std::pair<Bytes, size_t> File::find(Json reference) const {
  const std::vector<Json> fields = reference["array"].items();
  if (fields.size() == 3) {
    const u64 item_size = Json(fields[0].string().substr(fields[0].string().size() / 2)).number();
    const u64 offset = fields[1].number(), count = fields[2].number();
    if (std::has_single_bit(item_size) && offset % kAlignment == 0 && offset <= arrays_.size() &&
        count <= (arrays_.size() - offset) / item_size) {
      return {arrays_.subspan(offset, count * item_size), item_size};
    }
  }
  throw FormatError("the image is damaged: an array has an invalid type, offset or size");
}

}  // namespace bitmill::saved
