#pragma once

#include "core/types.h"

namespace bitmill {

// A caller's text, as it lies in memory.
struct Text {
  enum class Form : u8 {
    kAscii,
    kUtf8,  // not yet checked
    kLatin1,
    kUcs2,  // these two may hold surrogates
    kUcs4,
  };

  const void* data;
  size_t size;  // in code units of `form`
  Form form;

  template <class Unit>
  const Unit* units() const {
    return static_cast<const Unit*>(data);
  }

  Text slice(size_t begin, size_t end) const {
    const size_t unit_bytes = form == Form::kUcs4 ? 4 : form == Form::kUcs2 ? 2 : 1;
    return {units<u8>() + begin * unit_bytes, end - begin, form};
  }
};

inline bool is_surrogate(u32 code) { return code >> 11 == 0xD800 >> 11; }

}  // namespace bitmill
