// What `help` shows for the public native methods. Python takes the first line for the signature.
// An IDE reads the same text in _native.pyi, and a test keeps the two equal.
#pragma once

namespace bitmill::python {

inline constexpr char kEncodeDoc[] =
    R"(encode($self, /, text, *, add_special_tokens=True, parse_special_tokens=None)
--

Encode a text, and return a list of its ids. A long text is shared among threads.

Pass `parse_special_tokens=False` for text that you do not trust, since a user could
otherwise type a control token. `add_special_tokens` applies the model's template, such as
a leading BOS.

>>> tok.encode("Hello, world")
[15496, 11, 995]
>>> tok.encode("<|endoftext|>")
[50256]
>>> tok.encode("<|endoftext|>", parse_special_tokens=False)
[27, 91, 437, 1659, 5239, 91, 29]

Raises:
    TypeError: The text is neither `str` nor `bytes`.
    InputError: Bytes are not valid UTF-8, or no token can spell some of the text.
    LimitError: The text runs for over 2 GiB with no place to cut it, or a normalizer
        grows it without bound.)";

inline constexpr char kEncodeArrayDoc[] =
    R"(encode_array($self, /, text, *, add_special_tokens=True, parse_special_tokens=None)
--

Encode a text as `encode` does, but to a NumPy array, which is faster for long texts.

>>> tok.encode_array("Hello, world")
array([15496,    11,   995], dtype=uint32)

Raises:
    TypeError: The text is neither `str` nor `bytes`.
    InputError: Bytes are not valid UTF-8, or no token can spell some of the text.
    LimitError: The text runs for over 2 GiB with no place to cut it, or a normalizer
        grows it without bound.)";

inline constexpr char kPushDoc[] = R"(push($self, /, ids)
--

Take one more id, or several, and return the new text.

>>> tok.decode_stream().push(15496)
'Hello'

Raises:
    InputError: An id is not in the vocabulary. The stream then takes none of the ids.
    LimitError: The model's decoder has had to hold back too much text.)";

}  // namespace bitmill::python
