"""Chunks of Markdown and of code, and what a Chunk knows."""

import ast
import copy
import inspect
import pickle
import random
import re
import textwrap
from itertools import accumulate, pairwise

import pytest
from markdown_it import MarkdownIt
from support import real_file

from bitmill import Chunk, InputError
from bitmill.tokenizer.cutting.code import outline_of_code
from bitmill.tokenizer.cutting.markdown_parser import PARSER

FENCE = "```sh\n# no heading\nmake all\n\nmake install\n```"
TABLE = "| tea | heat |\n| --- | --- |\n| green | 80 |\n| black | 95 |"
WHOLE = [
    FENCE,
    TABLE,
    "~~~~\n```\n## nor this\n\n```\n~~~~",
    textwrap.indent(FENCE, "> ", lambda _: True),
    "1. " + textwrap.indent(FENCE, "   ").lstrip(),
    "<pre>\n# nor this\n\none\n</pre>",
]
PROSE = ["It rained. We stayed in and read. " * 9, "雨が降った。" * 12, "- one\n- two", "Yes."]
HEADINGS = [("# {}", 1), ("## {} ##", 2), ("#### {}", 4), ("{}\n===", 1), ("{}\n---", 2)]


@pytest.fixture(
    params=["gpt2", "bert-base-uncased", pytest.param("mistral-v1", marks=pytest.mark.slow)]
)
def tok(request):
    return real_file(request.param, "tokenizer.json")


@pytest.fixture
def gpt2():
    return real_file("gpt2", "tokenizer.json")


def checked_chunks(tok, text, budget, overlap=0, *, syntax, **options):
    chunks = tok.chunk(text, budget, overlap, syntax=syntax, **options)
    assert (chunks[0].start, chunks[-1].end) == (0, len(text))
    for chunk in chunks:
        assert chunk.text == text[chunk.start : chunk.end]
        assert chunk.token_count == len(tok.encode(chunk.text, **options)) <= budget
    for one, other in pairwise(chunks):
        assert one.start < other.start <= one.end < other.end
        assert tok.count(text[other.start : one.end], **options) <= overlap + tok.count("")
        assert overlap or other.start == one.end
    return chunks


def texts(tok, text, budget, syntax="markdown"):
    return [chunk.text for chunk in checked_chunks(tok, text, budget, syntax=syntax)]


def edges(chunks):
    return {place for chunk in chunks for place in chunk[1:]}


def random_markdown(rng, newline):
    """Return a text, and for each block its start with and without headings, end and titles."""
    text, blocks, path = "", [], {}
    for number in range(25):
        start = len(text)
        for _ in range(rng.choice([0, 0, 1, 1, 2])):
            form, rank = rng.choice(HEADINGS)
            path = {r: title for r, title in path.items() if r < rank} | {rank: f"Part {number}"}
            text += (form.format(path[rank]) + "\n" * rng.randint(1, 2)).replace("\n", newline)
        body, block = len(text), rng.choice(WHOLE + PROSE)
        text += block.replace("\n", newline)
        blocks.append((start, body, len(text), tuple(path.values()), block in WHOLE))
        text += newline * rng.randint(2, 3)
    return text, blocks


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("overlap", [0, 12])
def test_markdown_is_cut_only_where_it_may_be(tok, newline, overlap):
    rng = random.Random(overlap)
    for budget in range(30, 100, 9):
        text, blocks = random_markdown(rng, newline)
        chunks = checked_chunks(tok, text, budget, overlap, syntax="markdown")
        for start, body, end, _, is_whole in blocks:
            assert not any(start < chunk.end <= body for chunk in chunks)
            if is_whole and tok.count(text[start:end]) <= budget:
                assert not any(start < chunk.end < end for chunk in chunks)
        for covered, chunk in zip([0, *(chunk.end for chunk in chunks)], chunks, strict=False):
            first = len(text) - len(text[covered:].lstrip())
            assert chunk.headings == [block[3] for block in blocks if block[0] <= first][-1]


def test_an_overlap_repeats_prose_but_no_part_of_a_fence(gpt2):
    text = f"{PROSE[0]}\n\n{FENCE}\n\n" * 3
    fences = [found.span() for found in re.finditer(re.escape(FENCE), text)]
    for budget in range(25, 70):
        chunks = checked_chunks(gpt2, text, budget, 8, syntax="markdown")
        assert any(other.start < one.end for one, other in pairwise(chunks))
        assert not any(start < edge < end for start, end in fences for edge in edges(chunks))


@pytest.mark.parametrize("block", ["```\n{}```\n", "| a |\n| - |\n{}"])
@pytest.mark.parametrize("overlap", [0, 15])
def test_a_large_fence_or_table_is_cut_between_lines(gpt2, block, overlap):
    text = "# Rows\n\n" + block.format("| It rained. We read. |\n" * 30)
    chunks = checked_chunks(gpt2, text, 40, overlap, syntax="markdown")
    assert all(text[edge - 1] == "\n" for edge in edges(chunks))
    assert all((other.start < one.end) == bool(overlap) for one, other in pairwise(chunks))


@pytest.mark.parametrize(
    ("text", "headings"),
    [
        ("\ufeff# Tea\ntext", ("Tea",)),
        ("\ufeff---\r\n# note\r\ntitle: x\r\n---\r\ntext", ()),
        ("+++\ntitle = 1\n# note\n+++\ntext", ()),
        ("---\ntitle: x\n---\n# Tea\ntext", ("Tea",)),
        ("---\n# Tea\n\nSome words.\n\n---\ntext", ("Tea",)),
        ("Green\n*tea*\n===\ntext", ("Green *tea*",)),
        ("# A\n### B\n## C\ntext", ("A", "C")),
        ("# A\n> # Quoted\n> text", ("A",)),
        ("# A\n<!--\n# hidden\n-->\ntext", ("A",)),
        ("# A\n```\n# never closed\ntext", ("A",)),
        ("[a]: b\nTea\n---\ntext", ("Tea",)),
        ("a\fb\u2028c\x85d\n# Tea\ntext", ("Tea",)),
        ("".join("  " * depth + "- a\n" for depth in range(70)) + "# Tea\ntext", ("Tea",)),
        (">" * 500 + " a\n# Tea\ntext", ("Tea",)),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_counts_as_a_heading(gpt2, text, headings):
    assert gpt2.chunk(text + " and more" * 30, 20, syntax="markdown")[-1].headings == headings


def test_the_guards_do_not_change_how_quotes_are_parsed():
    lines = ["> a"] * 20 + ["b"] * 5 + ["> > c", "> # d", "> ```", "> - e", ">", "> a|b", "> -|-"]
    rng, plain = random.Random(0), MarkdownIt("commonmark").enable("table").disable("inline")
    for _ in range(10):
        text = "\n".join(rng.choices(lines, k=200))
        ours, right = ([(t.type, t.map) for t in each.parse(text)] for each in (PARSER, plain))
        assert ours == right


def test_a_large_overlap_reaches_into_a_large_block(gpt2):
    chunks = checked_chunks(gpt2, f"{PROSE[0]}\n\n" * 4, 30, 22, syntax="markdown")
    assert all(other.start < one.end for one, other in pairwise(chunks))


def test_a_heading_in_a_quote_stays_with_what_follows(gpt2):
    text = "Some words come first.\n\n> # Note\n\nAnd some more words come after it."
    for budget in range(9, 20):
        assert not any(part.strip().endswith("Note") for part in texts(gpt2, text, budget))


def test_a_heading_takes_the_start_of_a_fence_that_fits_only_without_it(gpt2):
    first, _ = texts(gpt2, f"# How to build it\n{FENCE}", gpt2.count(FENCE))
    assert first.startswith("# How to build it\n```sh\n")


def test_a_heading_that_fills_the_budget_is_cut_as_text(gpt2):
    title = "word " * 24 + "end"
    chunks = checked_chunks(gpt2, f"# {title}\n{FENCE}", 24, syntax="markdown")
    assert chunks[-1].text.endswith(FENCE)
    assert {chunk.headings for chunk in chunks} == {(title,)}


def test_blank_lines_between_full_chunks_of_prose_are_no_chunk(gpt2):
    sentence = "One two three four five."
    assert all(map(str.strip, texts(gpt2, "\n\n".join([sentence] * 4), gpt2.count(sentence))))


def test_a_heading_may_end_the_text(gpt2):
    chunks = checked_chunks(gpt2, "# A\nOne two three four.\n\n# End\n", 10, syntax="markdown")
    assert [(chunk.text, chunk.headings) for chunk in chunks[1:]] == [("# End\n", ("End",))]


@pytest.mark.parametrize(("budget", "overlap"), [(60, 0), (150, 30), (400, 0)])
def test_python_is_cut_only_in_statements_that_do_not_fit(tok, budget, overlap):
    text = inspect.getsource(textwrap) + inspect.getsource(copy)
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    cuts = edges(checked_chunks(tok, text, budget, overlap, syntax="code"))
    top = ast.parse(text).body
    members = [node for each in top if isinstance(each, ast.ClassDef) for node in each.body]
    for node in top + members:
        start, end = starts[node.lineno - 1], starts[node.end_lineno] - 1
        assert tok.count(text[start:end]) > budget or not any(start < cut < end for cut in cuts)


PROGRAMS = {
    "python": [
        "# About f.\n@cache(\n    1,\n)\n# why\n@other\ndef f(\n    a,\n):\n    return (a // 2)",
        'def g():\n    s = """\nflush ( left\n\ndef no():\n"""\n# old = 1\n    return s  # :(',
        "if a:\n    b = '('\n\n# otherwise\nelse:\n    b = \\\n2",
        "x = [\n1,\n\n2,\n]",
        "end = 3",
    ],
    "c": [
        "#include <a.h>",
        "/* About f.\n\nIt's ( odd. */\nstatic int\nf(void)\n{\n#if A\nout:\n\tg('}');\n#endif\n}",
        'template <class T>\nT g() {\n  return R"x(\n}\n")x";  // }\n}',
        "template <> int h() {\n  return 1;\n}",
        "namespace n {\n\nint a;\n\n}  // namespace n",
    ],
    "javascript": [
        "// About s.\nconst s = `\nflush }\n\nleft`;",
        "function f(a) {\n  return a.split(/[({'`]/);\n}",
        "promise\n  .then(() => {\n    this.#go(1);\n  });",
    ],
    "rust": [
        "/// About f.\n#[inline]\nfn f<'a>(x: &'a str)\nwhere\n    A: B,\n{\n    g(x);\n}",
        'const A: &str = r#"\n" }\nleft\n"#;',
        'const B: &str = "one\ntwo";',
    ],
    "ruby": ["# About f.\ndef f\n  g\nrescue Oops\n  h\nend", "puts <<~TEXT\nit's (\n\nTEXT"],
    "shell": ["for f in a/*; do\n  echo $f\ndone", "f() {\n  cat <<'EOF'\n}\nEOF\n}", "ls b/*/"],
    "json lines": ['{"a": 1}', '{"b": [\n2]}', '{"c": 3}'],
}


@pytest.mark.parametrize("language", PROGRAMS)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_top_level_blocks_of_each_language(gpt2, language, newline):
    blocks = [block.replace("\n", newline) for block in PROGRAMS[language]] * 2
    text = newline.join(blocks)
    assert [text[block.start : block.end] for block in outline_of_code(text)] == blocks
    parts = texts(gpt2, text, max(map(gpt2.count, blocks)), "code")
    assert all(any(block in part for part in parts) for block in blocks)


def test_a_function_that_fits_only_without_its_comment_stays_whole(gpt2):
    function = "@cache\ndef f(a):\n    b = a + 1\n    return b"
    parts = texts(gpt2, f"# Adds one.\n{function}", gpt2.count(function), "code")
    assert parts == ["# Adds one.\n", function]


@pytest.mark.parametrize("syntax", ["markdown", "code"])
def test_any_text_is_covered_within_the_budget(tok, syntax):
    atoms = [*"\n\n\n\r\t  #>-|({[]})'\"`\\\0\ufeff", "# ", "```", "---", "word", "🇩🇪", "e\u0301"]
    atoms += ["    ", "else", "/*", "*/", "@", *list(tok.special_tokens)[:1]]
    rng = random.Random(0)
    assert tok.chunk("", 10, syntax=syntax) == []
    for _ in range(100):
        text = "".join(rng.choices(atoms, k=rng.choice([1, 5, 100])))
        options = {
            name: rng.random() < 0.5 for name in ("add_special_tokens", "parse_special_tokens")
        }
        checked_chunks(tok, text, rng.randint(8, 30), rng.choice([0, 4]), syntax=syntax, **options)


def test_deep_code(gpt2):
    assert len(texts(gpt2, "(\n" * 1500 + ")\n" * 1500, 500, "code")) < 20


def test_bad_arguments(gpt2):
    with pytest.raises(InputError, match="syntax must be 'markdown' or 'code', not 'python'"):
        gpt2.chunk("", 10, syntax="python")
    with pytest.raises(InputError, match="too few for the character"):
        gpt2.chunk("# 🦜\n🦜", 1, syntax="markdown")


def test_plain_chunks_know_their_count(tok):
    chunks = checked_chunks(tok, "# Tea\n" + PROSE[0], 20, 4, syntax=None)
    assert {chunk.headings for chunk in chunks} == {()}


def test_a_chunk_is_a_tuple_of_three(gpt2):
    (chunk,) = gpt2.chunk("# A\nb", 10, syntax="markdown")
    made = Chunk(text="# A\nb", start=0, end=5)
    assert chunk == made == ("# A\nb", 0, 5) == Chunk._make(chunk)
    assert hash(chunk) == hash(tuple(chunk))
    assert repr(chunk) == r"Chunk(text='# A\nb', start=0, end=5)"
    assert (
        tuple(chunk._asdict()) == Chunk._fields == Chunk.__match_args__ == ("text", "start", "end")
    )
    assert (made.token_count, made.headings) == (None, ())
    pickled = (pickle.loads(pickle.dumps(chunk, protocol)) for protocol in range(6))
    for same in (*pickled, copy.copy(chunk), copy.deepcopy(chunk), chunk._replace(start=0)):
        assert (type(same), same, same.token_count, same.headings) == (Chunk, made, 4, ("A",))
    changed = chunk._replace(text="c")
    assert (changed, changed.token_count, changed.headings) == (("c", 0, 5), None, ("A",))
    for name in ("text", "token_count", "headings"):
        with pytest.raises(AttributeError):
            setattr(chunk, name, 1)
