"""The bitstream splitters, the automata and the reference's splitter must agree."""

import itertools
import random

import pytest
from support import (
    ATOMS,
    HAS_VECTORS,
    INSTRUCTION_SETS,
    added,
    check_batch,
    config,
    load,
    reference,
    retuned,
    sequence,
    split,
    splits,
)

from bitmill.tokenizer import alphabet
from bitmill.tokenizer.compiler.grammars import GRAMMARS
from bitmill.tokenizer.patterns import well_known

# test_gguf.py has those of llama.cpp.
OURS = [grammar for grammar in GRAMMARS if grammar.dialect == "rust"]
every_grammar = pytest.mark.parametrize("grammar", OURS, ids=lambda grammar: grammar.name)


def checker(grammar):
    patterns = [p.replace("{1,3}+", "{1,3}").replace("++$", r"++\z") for p in grammar.patterns]
    bitstream = load(config(pre_tokenizer=splits(*patterns), added_tokens=[added("\x01")]))
    automaton = retuned(bitstream, "portable")
    assert (f"bitstream ({grammar.name} grammar)" in bitstream.describe()) == HAS_VECTORS
    assert "grammar" not in automaton.describe()
    splitter = reference(config(pre_tokenizer=sequence(*map(split, patterns)))).pre_tokenizer

    def check(text, lead=0):
        """`lead` moves the text within its window, and so within the words of the boundary bits."""
        right = ["\x01"] * lead + [piece for piece, _ in splitter.pre_tokenize_str(text)]
        assert bitstream.split("\x01" * lead + text) == right
        assert automaton.split("\x01" * lead + text) == right

    return check


@every_grammar
def test_every_block_alignment(grammar):
    check, rng = checker(grammar), random.Random(0)
    for _ in range(200):
        text = "".join(rng.choices(rng.sample(ATOMS, rng.randint(2, 12)), k=14))
        filler = rng.choice("a.7 ")
        for shift in range(65):
            check(filler * shift + text, lead=rng.randrange(3) and shift)


@pytest.mark.slow
@every_grammar
def test_every_short_string_of_classes(grammar):
    check = checker(grammar)
    for atoms in itertools.product([*" \t\nsA中ʰ\u0301'/!・7\x00"], repeat=4):
        check("." * 61 + "\n" + "".join(atoms))


@every_grammar
def test_no_rule_reaches_across_the_end_of_a_text(grammar):
    """Every pair of bytes merges, so that the ids show where the pieces start."""
    patterns = [p.replace("{1,3}+", "{1,3}").replace("++$", r"++\z") for p in grammar.patterns]
    atoms = [*" \t\nsA中ʰ\u0301'/!・7\x00"]
    letters = set(alphabet.spell("".join(atoms).encode()))
    merges = list(itertools.product(sorted(letters), repeat=2))
    tok, rng = load(config(merges, pre_tokenizer=splits(*patterns))), random.Random(0)
    texts = ["".join(rng.choices(atoms, k=rng.randrange(7))) for _ in range(30_000)]
    check_batch([retuned(tok, name) for name in INSTRUCTION_SETS], texts)


@every_grammar
def test_runs_that_cross_many_blocks(grammar):
    check, rng = checker(grammar), random.Random(1)
    for _ in range(1000):
        atoms = rng.sample(ATOMS, rng.randint(2, 6))
        check(
            "".join(atom * rng.choice([1, 1, 2, 3, 40, 150]) for atom in rng.choices(atoms, k=12))
        )


@every_grammar
def test_characters_of_every_class(grammar):
    rng = random.Random(2)
    codes = [*range(2, 0xD800), *range(0xE000, 0x20000), *range(0x20000, 0x110000, 97)]
    check = checker(grammar)
    check("".join(map(chr, codes)))
    check("".join(chr(code) + rng.choice("aA7 .") for code in codes[:0x1000]))


def test_the_look_ahead_leaves_a_space_for_the_word(instruction_set):
    text = "we'd  see   you say 世界你好真实好的很啊"
    pieces = ["we", "'d", " ", " see", "  ", " you", " say", " 世界你好真实好的很啊"]
    assert load(config()).split(text) == pieces
    without = load(config(pre_tokenizer=splits(well_known.GPT2.replace(r"|\s+(?!\S)", ""))))
    assert without.split(text) == ["we", "'d", "  ", "see", "   ", "you", *pieces[-2:]]


@pytest.mark.parametrize(
    ("pattern", "chosen"),
    [
        (r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++\z|\s+(?!\S)|\s", True),
        (well_known.GPT2.replace(r"\p{L}+|", r"[\p{Lu}\p{Ll}\p{Lt}\p{Lm}\p{Lo}]+|"), True),
        (well_known.GPT2.replace("'ll|", ""), False),
        (well_known.GPT2.replace(r"\p{N}+", r"\d+"), False),
        (well_known.LLAMA3.replace("{1,3}", "{1,4}"), False),
    ],
)
def test_a_grammar_is_chosen_by_meaning(pattern, chosen):
    described = load(config(pre_tokenizer=splits(pattern))).describe()
    assert ("bitstream" in described) == (chosen and HAS_VECTORS)
