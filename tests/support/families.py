"""Small random models of every family, in random pipelines."""

import base64
from functools import cache

from support import (
    added,
    byte_level,
    char_map,
    reference,
    sequence,
    split,
)
from support.tallies import is_panic

ATOMS = [
    *"aaabbo    ▁\n\t.,'#_A12яЯ中中文字éÉ²ﬁก한😀\x00\x7f\xa0\u3000\u200d\ufffd",
    *["e\u0301", "\u0323", "\r\n", "  ", "##", "ooo", "İ", "ｶﾞ"],
]
BEHAVIORS = ["Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def flag(rng, chance=0.5):
    return rng.random() < chance


def random_text(rng, atoms):
    return "".join(rng.choices(rng.sample(atoms, rng.randint(1, 7)), k=rng.choice([2, 5, 20, 150])))


@cache
def precompiled():
    rules = {"\n": " ", "\x7f": "", "ﬁ": "fi", "e\u0301": "é", "²": "2 ", "ｶﾞ": "ガ", "▁": " "}
    return {
        "type": "Precompiled",
        "precompiled_charsmap": base64.b64encode(char_map(rules)).decode(),
    }


def replace(rng):
    kind, pattern = rng.choice(
        [("String", text) for text in (" ", " ", "▁", "ab", "##", "中")]
        + [("Regex", text) for text in (" {2,}", r"\s+", r"\p{N}", "^a", "o+", "(?=ab).")]
    )
    return {
        "type": "Replace",
        "pattern": {kind: pattern},
        "content": rng.choice(["▁", " ", "", "b中 "]),
    }


def metaspace(rng):
    return {
        "type": "Metaspace",
        "replacement": rng.choice("▁▁▁_"),
        "prepend_scheme": rng.choice(["always", "always", "first", "never"]),
        "split": flag(rng, 0.7),
    }


def bert(rng):
    flags = {name: flag(rng, 0.7) for name in ("clean_text", "handle_chinese_chars", "lowercase")}
    return {"type": "BertNormalizer", "strip_accents": rng.choice([None, True, False]), **flags}


def random_normalizer(rng):
    plain = ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "ByteLevel"]
    return rng.choice(
        [
            *({"type": name} for name in rng.sample(plain, 4)),
            bert(rng),
            {"type": "Prepend", "prepend": rng.choice(["▁", " ", "a "])},
            {"type": "Strip", "strip_left": flag(rng), "strip_right": flag(rng)},
            precompiled(),
            replace(rng),
            replace(rng),
        ]
    )


def random_pre_tokenizer(rng):
    plain = [
        "WhitespaceSplit",
        "WhitespaceSplit",
        "Whitespace",
        "BertPreTokenizer",
        "UnicodeScripts",
    ]
    pattern = rng.choice([r"\s+", r"\s", "▁", r"\p{L}+", "a|b+", "[ab]", r"\w+|[^\w\s]+"])
    return rng.choice(
        [
            *({"type": name} for name in plain),
            *(metaspace(rng) for _ in range(4)),
            byte_level(flag(rng), flag(rng)),
            split(pattern, rng.choice(BEHAVIORS), flag(rng, 0.2)),
            split(rng.choice(["▁", " ", "."]), rng.choice(BEHAVIORS), kind="String"),
            {"type": "Punctuation", "behavior": rng.choice(BEHAVIORS)},
            {"type": "Digits", "individual_digits": flag(rng)},
            {"type": "CharDelimiterSplit", "delimiter": rng.choice(" 中")},
            {"type": "FixedLength", "length": rng.choice([1, 3, 5])},
        ]
    )


def random_decoder(rng):
    return rng.choice(
        [
            {"type": "ByteFallback"},
            {"type": "Fuse"},
            {"type": "Strip", "content": rng.choice(" ▁"), "start": rng.randint(0, 2), "stop": 0},
            {"type": "Strip", "content": "a", "start": 0, "stop": 1},
            {"type": "WordPiece", "prefix": "##", "cleanup": flag(rng)},
            {"type": "BPEDecoder", "suffix": "</w>"},
            {"type": "CTC", "pad_token": "a", "word_delimiter_token": "▁", "cleanup": flag(rng)},
            byte_level(),
            metaspace(rng),
            replace(rng),
        ]
    )


def random_pipeline(rng):
    def some(make):
        return [make(rng) for _ in range(rng.choice([0, 1, 1, 2, 2, 3]))]

    flags = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    contents = rng.sample(["<s>", "</s>", "a.", "Ab", "中文"], rng.randint(0, 2))
    llama = [replace(rng), {"type": "ByteFallback"}, {"type": "Fuse"}, random_decoder(rng)]
    decoders = llama if flag(rng, 0.2) else some(random_decoder)
    stages = {
        "added_tokens": [added(text, **{f: flag(rng, 0.3) for f in flags}) for text in contents],
        "normalizer": {"type": "Sequence", "normalizers": some(random_normalizer)},
        "pre_tokenizer": sequence(*some(random_pre_tokenizer)),
        "post_processor": rng.choice(
            [None, {"type": "BertProcessing", "cls": ["c", 1], "sep": ["s", 2]}]
        ),
        "decoder": {"type": "Sequence", "decoders": decoders} if decoders else None,
    }
    # The chains that the compiler fuses.
    if flag(rng, 0.15):
        if flag(rng):
            stages["normalizer"]["normalizers"] += [{"type": "Prepend", "prepend": "▁"}]
        stages["normalizer"]["normalizers"] += [replace(rng) | {"pattern": {"String": " "}}]
        stages["pre_tokenizer"] = sequence()
    elif flag(rng, 0.1):
        stages["normalizer"]["normalizers"] += [bert(rng)]
        stages["pre_tokenizer"]["pretokenizers"].insert(0, {"type": "BertPreTokenizer"})
    return stages


def sample_words(rng, pipeline, atoms):
    """Words that the pipeline will give the model, so that entries made from them get used."""
    try:
        probe = reference(pipeline | {"added_tokens": [], "model": {"vocab": {}, "merges": []}})
        texts = (probe.normalizer.normalize_str(random_text(rng, atoms)) for _ in range(12))
        pieces = (probe.pre_tokenizer.pre_tokenize_str(text) for text in texts)
        return ["a", *(word for words in pieces for word, _ in words if word)]
    except BaseException as error:
        if not is_panic(error):
            raise
        return ["a"]  # No comparison is lost: the test goes on with a smaller vocabulary.


def parts(rng, words, count):
    starts = ((word, rng.randrange(len(word))) for word in rng.choices(words, k=count))
    return [word[at : at + rng.randint(1, 5)] for word, at in starts]


def letters(rng, words):
    chance = rng.choice([0.7, 0.9, 1])
    return [char for char in sorted(set("".join(words))) if flag(rng, chance)]


def byte_tokens(rng):
    return rng.choice([[], BYTE_TOKENS, BYTE_TOKENS, BYTE_TOKENS[:0xE0]])


def numbered(tokens):
    return {token: number for number, token in enumerate(dict.fromkeys(tokens))}


def bpe(rng, words):
    prefix = "##" if flag(rng, 0.2) else ""
    suffix = "</w>" if flag(rng, 0.2) else ""
    tokens = ["<unk>", *byte_tokens(rng)]
    tokens += [
        p + char + s for char in letters(rng, words) for p in ("", prefix) for s in ("", suffix)
    ]
    merges = []
    for part in parts(rng, words, 30):
        units = [prefix + char if at > 0 or flag(rng) else char for at, char in enumerate(part)]
        if flag(rng):
            units[-1] += suffix
        while len(units) > 1 and set(units) <= set(tokens):
            at = rng.randrange(len(units) - 1)
            merges.append(units[at : at + 2])
            units[at : at + 2] = [units[at] + units[at + 1][len(prefix) :]]
            tokens.append(units[at])
    if not prefix and flag(rng, 0.2):
        merges.append([rng.choice(["<unk>", *BYTE_TOKENS[0x80:0xC0]]), tokens[-1]])
        tokens += [merges[-1][0], "".join(merges[-1])]
    if flag(rng, 0.3):
        rng.shuffle(merges)
    return {
        "type": "BPE",
        "vocab": numbered(tokens + parts(rng, words, 5)),
        "merges": merges,
        "unk_token": rng.choice([None, "<unk>", "<unk>"]),
        "continuing_subword_prefix": prefix,
        "end_of_word_suffix": suffix,
        "fuse_unk": flag(rng),
        "byte_fallback": flag(rng),
        "ignore_merges": flag(rng, 0.2),
    }


def unigram(rng, words):
    """A Unigram model with few distinct scores, so that rounding decides between paths."""
    tokens = [rng.choice(["<unk>", "<unk>", "ab", "o"]), *byte_tokens(rng)]
    tokens += letters(rng, words) + parts(rng, words, 40)
    scores = [-rng.random() * 12 for _ in range(rng.choice([2, 30]))]
    vocab = [[token, rng.choice(scores)] for token in tokens]
    return {"type": "Unigram", "vocab": vocab, "unk_id": 0, "byte_fallback": flag(rng)}


def word_piece(rng, words):
    prefix = rng.choice(["##", "##", "", "中"])
    tokens = [p + part for part in letters(rng, words) for p in ("", prefix)]
    tokens += [prefix + part if flag(rng) else part for part in parts(rng, words, 40)]
    return {
        "type": "WordPiece",
        "vocab": numbered(["<unk>", *tokens]),
        "unk_token": "<unk>",
        "continuing_subword_prefix": prefix,
        "max_input_chars_per_word": rng.choice([4, 100]),
    }


def word_level(rng, words):
    return {"type": "WordLevel", "vocab": numbered(["<unk>", *words[::2]]), "unk_token": "<unk>"}
