"""Write the Unicode tables under src/bitmill/tokenizer/unicode by asking the reference libraries.

A tokenizer is exact only if it agrees with its reference on what a letter is, and the references
differ from each other and from Python in their Unicode versions. So each set is found by running a
reference over every code point. It takes about a minute.
"""

import itertools
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

import regex
import tiktoken
from tokenizers import Regex, normalizers, pre_tokenizers

FOLDER = Path(__file__).parents[1] / "src/bitmill/tokenizer/unicode"
CREDIT = "# Written by tools/unicode_tables.py. The data are Unicode's: see NOTICE.\n"
EVERYTHING = "".join(map(chr, itertools.chain(range(0xD800), range(0xE000, 0x110000))))
POSIX = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit"
# Under these names the two regex dialects hold different sets, so neither gets them.
DISPUTED = {"alnum", "blank", "graph", "print", "word", "xdigit"}
BYTES = {bytes([byte]): byte for byte in range(256)}


def oniguruma_keeps(pattern: str, text: str = EVERYTHING) -> str:
    """The characters of `text` that `pattern` matches in tokenizers."""
    return normalizers.Replace(Regex(f"(?:(?!{pattern})(?m:.)){{1,999}}"), "").normalize_str(text)


def rust_keeps(pattern: str, text: str = EVERYTHING) -> str:
    """The characters of `text` that `pattern` matches in tiktoken, which drops the others."""
    encoding = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=BYTES, special_tokens={})
    return encoding.decode(encoding.encode_ordinary(text))


def digits_keeps() -> str:
    """The characters that the Digits pre-tokenizer isolates."""
    pieces = pre_tokenizers.Digits(True).pre_tokenize_str("x" + "x".join(EVERYTHING) + "x")
    return "".join(piece for piece, _ in pieces if len(piece) == 1 and piece != "x")


def edges(chars: str) -> str:
    """The code points at which membership changes."""
    members = set(map(ord, chars))
    return hexes(sorted(members ^ {code + 1 for code in members}))


def hexes(codes: Iterable[int]) -> str:
    return " ".join(f"{code:x}" for code in codes)


def property_names() -> Iterator[list[str]]:
    """The spellings of each general category, script and binary property that `regex` knows."""
    known = regex._regex.get_properties()
    binary = {name: number for name, (number, values) in known.items() if "TRUE" in values}
    for numbers in (known["GC"][1], known["SCRIPT"][1], binary):
        spellings: dict[int, list[str]] = {}
        for name, number in numbers.items():
            spellings.setdefault(number, []).append(name.lower())
        yield from spellings.values()


def both_accept(name: str) -> bool:
    try:
        oniguruma_keeps(rf"\p{{{name}}}", "a")
        rust_keeps(rf"\p{{{name}}}", "a")
    except Exception:  # tokenizers raises nothing narrower
        return False
    return name not in DISPUTED


def properties() -> Iterator[str]:
    yield "# Names, then the code points at which membership changes.\n"
    for spellings in property_names():
        if names := sorted(filter(both_accept, spellings)):
            chars = oniguruma_keeps(rf"\p{{{names[0]}}}")
            if chars == rust_keeps(rf"\p{{{names[0]}}}"):
                yield f"{' '.join(names)};{edges(chars)}\n"
    dialects = {f"oniguruma:{name}": oniguruma_keeps(f"[[:{name}:]]") for name in POSIX.split()}
    dialects |= {f"rust:{name}": rust_keeps(f"[[:{name}:]]") for name in POSIX.split()}
    dialects["oniguruma:w"] = oniguruma_keeps(r"\w")
    dialects["rust:w"] = rust_keeps(r"\w")
    dialects["rust:numeric"] = digits_keeps()
    yield from (f"{name};{edges(chars)}\n" for name, chars in dialects.items())


def case_folds() -> Iterator[str]:
    yield "# Characters that match each other without case, then any longer string they fold to.\n"
    cased = rust_keeps(r"[\p{Changes_When_Casemapped}\p{Changes_When_Casefolded}]")
    for orbit in sorted({rust_keeps(f"(?i){char}", cased) for char in cased}):
        folded = orbit[0].casefold()  # Unicode's stability policy fixes these for old characters
        longer = folded if len(folded) > 1 else ""
        if len(orbit) > 1 or longer:
            yield f"{hexes(map(ord, orbit))};{hexes(map(ord, longer))}\n"


def canonical_forms() -> Iterator[str]:
    """tokenizers normalizes by Unicode 9. No later version may change these facts."""
    yield "# A character; its combining class; its full decomposition; the pair that composes it.\n"
    for char in rust_keeps(r"[\p{Age=9.0}--\x{ac00}-\x{d7a3}]"):
        rank, parts = unicodedata.combining(char), unicodedata.normalize("NFD", char)
        if rank or parts != char:
            composed = parts != char and unicodedata.normalize("NFC", char) == char
            pair = unicodedata.decomposition(char).split() if composed else []
            full = hexes(map(ord, parts)) if parts != char else ""
            yield f"{ord(char):x};{rank:x};{full};{hexes(int(code, 16) for code in pair)}\n"


if __name__ == "__main__":
    for table in (properties, case_folds, canonical_forms):
        (FOLDER / f"{table.__name__}.txt").write_text(CREDIT + "".join(table()), encoding="ascii")
