"""Write the Unicode tables under src/bitmill/tokenizer/unicode by asking the reference libraries.

A tokenizer is exact only if it agrees with its reference on what a letter is, and the references
differ from each other and from Python in their Unicode versions. So each set is found by running a
reference over every code point. It takes a few minutes.
"""

import itertools
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType

import regex
import sentencepiece
import tiktoken
from sentencepiece import sentencepiece_model_pb2
from tokenizers import Regex, normalizers, pre_tokenizers

FOLDER = Path(__file__).parents[1] / "src/bitmill/tokenizer/unicode"
CREDIT = "# Written by tools/unicode_tables.py. The data are Unicode's: see NOTICE.\n"
EVERYTHING = "".join(map(chr, itertools.chain(range(0xD800), range(0xE000, 0x110000))))
POSIX = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit"
# Under these names the two regex dialects hold different sets, so the tables leave them out.
DISPUTED = {"alnum", "blank", "graph", "print", "word", "xdigit"}
LLAMA_CPP_AGE = r"\p{Age=15.1}"
BYTES = {bytes([byte]): byte for byte in range(256)}


def oniguruma_keeps(pattern: str, text: str = EVERYTHING) -> str:
    """The characters of `text` that `pattern` matches in tokenizers."""
    return normalizers.Replace(Regex(f"(?:(?!{pattern})(?m:.)){{1,999}}"), "").normalize_str(text)


def rust_keeps(pattern: str, text: str = EVERYTHING) -> str:
    """The characters of `text` that `pattern` matches in tiktoken, which drops the others."""
    encoding = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=BYTES, special_tokens={})
    return encoding.decode(encoding.encode_ordinary(text))


def isolated_by(step: pre_tokenizers.PreTokenizer) -> str:
    pieces = step.pre_tokenize_str("x" + "x".join(EVERYTHING) + "x")
    return "".join(piece for piece, _ in pieces if len(piece) == 1 and piece != "x")


def changed_by(step: normalizers.Normalizer) -> dict[str, str]:
    return {char: result for char in EVERYTHING if (result := step.normalize_str(char)) != char}


def removed_by(step: normalizers.Normalizer) -> str:
    return "".join(char for char, result in changed_by(step).items() if not result)


def grapheme_classes() -> dict[str, str]:
    """Find the grapheme break classes that the Precompiled normalizer uses.

    It replaces a whole short grapheme that begins with a key of its map, and so loses a combining
    mark after that key. A mark that survives shows that no grapheme began at the key.
    """
    with tempfile.NamedTemporaryFile("w") as rules:
        rules.write("61\t62\nAE\t62\n300\t62\n915\t62\n")
        rules.flush()
        built = sentencepiece.SentencePieceNormalizer(rule_tsv=rules.name)
    spec = sentencepiece_model_pb2.NormalizerSpec.FromString(built.serialized_normalizer_spec())
    normalize = normalizers.Precompiled(spec.precompiled_charsmap).normalize_str

    def joins(context: str) -> set[str]:
        texts = ((char, context.format(char) + "\u0301") for char in EVERYTHING)
        return {char for char, text in texts if normalize(text).endswith("\u0301")}

    everything, prepend = set(EVERYTHING), joins("{}a")
    found = {
        "prepend": prepend,
        "control": everything - joins("{}\u0300") - {"a"},  # "a" is itself a key
        "joining": {char for char in everything if normalize("a" + char) == "b"},
        "extend": joins("©{}\u200d®") - joins("{}\u200d®"),
        "pictograph": joins("{}\u200d®"),
        "consonant": joins("{}\u094dक"),
        "linker": joins("क{}क") - prepend,
        "conjunct": joins("क\u094d{}क") - prepend,
    }
    hangul = {name: set(rust_keeps(rf"\p{{gcb={name}}}")) for name in ("l", "v", "t", "lv", "lvt")}
    return {f"grapheme:{name}": "".join(chars) for name, chars in (found | hangul).items()}


def scripts() -> dict[str, str]:
    """The classes of the UnicodeScripts pre-tokenizer. A character in none joins any run."""
    split = pre_tokenizers.UnicodeScripts().pre_tokenize_str
    groups: dict[str, str] = {}
    for run, _ in split("".join(filter(split, EVERYTHING))):
        first = next((char for char in groups if len(split(char + run[0])) == 1), run[0])
        groups[first] = groups.get(first, "") + run
    return {f"script:{number}": chars for number, chars in enumerate(groups.values(), 1)}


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
    dialects["rust:numeric"] = isolated_by(pre_tokenizers.Digits(True))
    dialects["rust:mark"] = removed_by(normalizers.StripAccents())
    dialects["bert:punctuation"] = isolated_by(pre_tokenizers.Punctuation())
    dialects["bert:control"] = removed_by(normalizers.BertNormalizer(True, False, False, False))
    dialects["bert:nonspacing"] = removed_by(normalizers.BertNormalizer(False, False, True, False))
    dialects["llama.cpp:assigned"] = rust_keeps(LLAMA_CPP_AGE)
    dialects |= grapheme_classes() | scripts()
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
    """The forms of Unicode 9, which tokenizers uses. Later versions may not change them."""
    return _forms(unicodedata, r"[\p{Age=9.0}--\x{ac00}-\x{d7a3}]")


def later_canonical_forms() -> Iterator[str]:
    """The forms added up to Unicode 16, which llama.cpp uses and Python 3.11 does not know."""
    import unicodedata2

    return _forms(unicodedata2, r"[\p{Age=16.0}--\p{Age=9.0}]")


def _forms(database: ModuleType, pattern: str) -> Iterator[str]:
    yield "# A character; its combining class; its full decomposition; the pair that composes it.\n"
    for char in rust_keeps(pattern):
        rank, parts = database.combining(char), database.normalize("NFD", char)
        if rank or parts != char:
            composed = parts != char and database.normalize("NFC", char) == char
            pair = database.decomposition(char).split() if composed else []
            full = hexes(map(ord, parts)) if parts != char else ""
            yield f"{ord(char):x};{rank:x};{full};{hexes(int(code, 16) for code in pair)}\n"


def mappings() -> Iterator[str]:
    yield "# The name of a mapping; a character; what it becomes.\n"
    lowercase, canonical = changed_by(normalizers.Lowercase()), changed_by(normalizers.NFD())
    old = set(rust_keeps(LLAMA_CPP_AGE))
    tables = {
        "lowercase": lowercase,
        "compatibility": dict(changed_by(normalizers.NFKD()).items() - canonical.items()),
        "llama.cpp:lowercase": {c: to[0] for c, to in lowercase.items() if {c, to[0]} <= old},
        "llama.cpp:base": {
            char: base
            for char in old
            if (base := unicodedata.normalize("NFD", char)[0]) != char and not "가" <= char <= "힣"
        },
    }
    for name, table in tables.items():
        yield from (f"{name};{ord(c):x};{hexes(map(ord, table[c]))}\n" for c in sorted(table))


if __name__ == "__main__":
    for table in (properties, case_folds, canonical_forms, later_canonical_forms, mappings):
        (FOLDER / f"{table.__name__}.txt").write_text(CREDIT + "".join(table()), encoding="ascii")
