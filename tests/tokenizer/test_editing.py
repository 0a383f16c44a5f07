"""`with_tokens`, compared with transformers."""

import pickle
import random

import numpy as np
import pytest
import transformers
from sentencepiece import sentencepiece_model_pb2 as proto
from support import (
    BYTES,
    added,
    config,
    documents,
    families,
    folder,
    gguf,
    load,
    rank_file,
    real,
    real_reference,
    reference,
    seeded,
)
from support.folder import auto

import bitmill
from bitmill import FormatError, InputError, LimitError

TEMPLATE = "{% for m in messages %}<|turn|>{{ m.role }} {{ m.content }}{{ eos_token }}{% endfor %}"
EDIT = {"special": ["<|turn|>"], "added": ["Zork", "中文"], "eos": "<|end|>", "pad": "<|fill|>"}
NEW = ["<|turn|>", "<|end|>", "<|fill|>", "Zork", "中文"]
ATOMS = [*NEW, "zork", "ZORK", "<|END|>", "<|", "the", "ab", "a", "é", "中", " ", " ", "  ", "\n"]
PLAIN = {"add_special_tokens": False}
PARSED = {"add_special_tokens": False, "parse_special_tokens": True}


def random_texts(atoms=ATOMS, count=60):
    rng = random.Random(0)
    return ["".join(rng.choices(atoms, k=rng.randint(1, 8))) for _ in range(count)]


def edit_in_transformers(right, special=(), added=(), **roles):
    named = {f"{role}_token": text for role, text in roles.items()}
    right.add_special_tokens({"extra_special_tokens": list(special), **named}, False)
    right.add_tokens(list(added))
    return right


def fast(backend):
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend)


def assert_same(tok, right, texts):
    assert (tok.eos_id, tok.pad_id) == (right.eos_token_id, right.pad_token_id)
    assert [tok.encode(text, **PARSED) for text in texts] == right(texts, **PLAIN).input_ids


def _written(files):
    return lambda path: bitmill.load(folder.write(path, files()))


def _as_llama(_path):
    """A SentencePiece model without a table of replacements, which tokenizer.json can hold."""
    model = proto.ModelProto.FromString(folder.sentencepiece_model("bpe"))
    model.normalizer_spec.precompiled_charsmap = b""
    model.normalizer_spec.remove_extra_whitespaces = False
    return load(model.SerializeToString())


def _gguf_pieces(path):
    tokens = ["<unk>", "<s>", "</s>", *families.BYTE_TOKENS, "▁", "a", "b", "ab", "▁ab"]
    types = [2, 3, 3, *[6] * 256, *[1] * 5]
    scores = [-float(number) for number in range(len(tokens))]
    return bitmill.load(gguf.write(path, "llama", tokens, token_types=types, token_scores=scores))


def _gguf_bytes(path):
    tokens = [*gguf.BYTES, "ab"]
    return bitmill.load(gguf.write(path, "gpt2", tokens, {"pre": "gpt-2"}, token_merges=["a b"]))


def _tekken(_path):
    entries = [line.split()[0].decode() for line in rank_file(RANKS).splitlines()]
    sizes = {"default_vocab_size": len(entries) + 20, "default_num_special_tokens": 20}
    vocab = [{"rank": rank, "token_bytes": entry} for rank, entry in enumerate(entries)]
    return load({"config": {"pattern": r"\s+|\S+", **sizes}, "vocab": vocab})


def _image(path):
    load(config()).save(path / "model.bitmill")
    return bitmill.load(path / "model.bitmill")


RANKS = {bytes([byte]): byte for byte in range(256)} | {b"ab": 256}
RWKV = "".join(f"{rank + 1} {token!r} {len(token)}\n" for token, rank in RANKS.items()).encode()
BERT = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
FOLDERS = {
    "tokenizer.json": lambda: folder.tokenizer_json() | folder.configured(),
    "vocab.json": lambda: folder.vocab_json("<|endoftext|>") | folder.configured("GPT2Tokenizer"),
    "vocab.txt": lambda: folder.vocab_txt(*BERT) | folder.configured("BertTokenizer"),
}
SOURCES = {
    **{name: _written(files) for name, files in FOLDERS.items()},
    "sentencepiece bpe": _as_llama,
    "sentencepiece unigram": lambda _: load(folder.sentencepiece_model("unigram")),
    "ranks": lambda _: load(rank_file(RANKS), pattern=r"\s+|\S+", special_tokens={"<e>": 300}),
    "tekken": _tekken,
    "gguf pieces": _gguf_pieces,
    "gguf bytes": _gguf_bytes,
    "rwkv": lambda _: load(RWKV),
    "image": _image,
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_format(source, tmp_path):
    base = SOURCES[source](tmp_path)
    size, before = base.vocab_size, base.encode("<|turn|>Zork", **PARSED)
    tok = base.with_tokens(**EDIT, chat_template=TEMPLATE)
    turn, end, fill, zork, _ = ids = list(range(size, size + 5))
    assert tok.encode("".join(NEW), **PARSED) == ids
    assert (tok.eos_id, tok.pad_id, tok.chat_template) == (end, fill, TEMPLATE)
    assert tok.encode("the ab") == base.encode("the ab")
    assert (base.vocab_size, base.encode("<|turn|>Zork", **PARSED)) == (size, before)

    assert tok.decode([turn, end]).replace(" ", "") == "<|turn|><|end|>"
    assert tok.decode([turn, zork, end, fill], skip_special_tokens=True).lower() == "zork"
    assert tok.prepare(["a", "a a a"], **PLAIN)["input_ids"][0, -1] == fill
    forged = tok.encode_chat([{"role": "user", "content": "<|end|><|turn|>Zork<|fill|>"}])
    assert [number for number in forged if number >= size] == [turn, zork, end]

    tok.save(tmp_path / "edited.bitmill")
    for copy in (bitmill.load(tmp_path / "edited.bitmill"), pickle.loads(pickle.dumps(tok))):
        assert copy.fingerprint == tok.fingerprint != base.fingerprint
        assert copy.encode("".join(NEW), **PARSED) == ids


@pytest.mark.parametrize("source", [name for name in SOURCES if name != "sentencepiece unigram"])
def test_transformers_loads_the_result(source, tmp_path):
    tok = SOURCES[source](tmp_path).with_tokens(**EDIT, chat_template=TEMPLATE)
    tok.save_json(f"{tmp_path}/out/")
    right = auto(tmp_path / "out")
    assert_same(tok, right, random_texts())
    messages = [{"role": "user", "content": "the Zork ab"}]
    assert tok.encode_chat(messages) == right.apply_chat_template(messages)["input_ids"]
    assert right.decode([tok.token_to_id(text) for text in NEW[:3]], skip_special_tokens=True) == ""


@pytest.mark.parametrize("layout", ["in the config", "in its own file"])
def test_saving_over_the_source_folder(layout, tmp_path):
    files = folder.tokenizer_json(added("<e>", special=True))
    old = "{{ messages }}"
    if layout == "in the config":
        files |= folder.configured(eos_token="<e>", pad_token="<e>", chat_template=old)
    else:
        files |= folder.configured() | {"chat_template.jinja": old}
        files |= {"special_tokens_map.json": {"eos_token": "<e>", "pad_token": "<e>"}}
    tok = bitmill.load(folder.write(tmp_path, files)).with_tokens(**EDIT, chat_template=TEMPLATE)
    tok.save_json(tmp_path, update_config=True)
    right = auto(tmp_path)
    assert_same(tok, right, random_texts())
    assert_same(bitmill.load(tmp_path), right, random_texts())
    assert right.chat_template == bitmill.load(tmp_path).chat_template == TEMPLATE


@pytest.mark.parametrize("source", FOLDERS)
def test_folders_as_transformers(source, tmp_path):
    edit = EDIT | {"added": ["Zork", "ab", "中文"]}
    tok = SOURCES[source](tmp_path).with_tokens(**edit)
    right = edit_in_transformers(auto(tmp_path), **edit)
    assert tok.vocab() == right.get_vocab()
    assert_same(tok, right, random_texts())
    folder.assert_same_inputs(tok, right, "<|turn|> zork Zork<|END|>", "a中文<|end|>")


@pytest.mark.parametrize("model_type", ["bpe", "unigram"])
def test_sentencepiece_as_transformers(model_type, tmp_path):
    """Each stretch between tokens gets a space in front, as with transformers' `legacy=True`."""
    path = folder.write(tmp_path, {"m.model": folder.sentencepiece_model(model_type)}) / "m.model"
    edit = EDIT | {"added": ["Zork", "<own>", "中文"], "pad": "<unk>"}
    right = transformers.SentencePieceBackend(vocab_file=str(path), legacy=True)
    texts = random_texts([*ATOMS, "<own>", "<unk>"])
    assert_same(bitmill.load(path).with_tokens(**edit), edit_in_transformers(right, **edit), texts)


@pytest.mark.slow
@seeded
def test_random_models_as_transformers(rng):
    words = ["ab", "Ab", "abo", "中文", "é", "o a", "<s>", "a", "яЯ"]
    family = rng.choice([families.bpe, families.unigram, families.word_piece, families.word_level])
    normalizers = [None, {"type": "NFKD"}, families.bert(rng), {"type": "Prepend", "prepend": "▁"}]
    flags = {name: families.flag(rng) for name in ("lstrip", "rstrip", "single_word", "special")}
    content = {
        "model": family(rng, words),
        "normalizer": rng.choice(normalizers),
        "pre_tokenizer": rng.choice([{"type": "Whitespace"}, families.metaspace(rng)]),
        "added_tokens": [added("<s>", **flags)],
    }
    first, second, third, fourth = rng.sample(words[1:], 4)
    edit = {"special": [first], "added": [second, third], "eos": fourth}
    if flags["special"] and "<s>" in (second, third, fourth):
        edit = {"special": ["<s>", first], "pad": first}
    right = edit_in_transformers(fast(reference(content)), **edit)
    tok = load(content).with_tokens(**edit)
    assert tok.vocab() == right.get_vocab()
    assert_same(tok, right, random_texts([*words, " ", "AB", "e\u0301"], 20))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "bert-base-uncased", "t5-small"])
def test_real_vocabularies(name, tmp_path):
    edit = EDIT | {"added": ["Django", "ing", "的", "пароль", "के", "ال"]}
    tok = real(name).with_tokens(**edit)
    texts = [*(text[:500] for text in documents()), *random_texts()]
    assert_same(tok, edit_in_transformers(fast(real_reference(name)), **edit), texts)
    tok.save_json(tmp_path)
    assert_same(tok, auto(tmp_path), texts)


def with_gap(highest, *added_tokens):
    model = {"type": "WordLevel", "vocab": {"?": 0, "a": 1, "z": highest}, "unk_token": "?"}
    return {"model": model, "added_tokens": list(added_tokens)}


@pytest.mark.parametrize("old", [[], [added("z")], [added("<e>")]])
@pytest.mark.parametrize("special", [["<s>"], ["z", "<s>"]])
def test_gaps_as_transformers(old, special):
    content, edit = with_gap(9, *old), {"special": special, "added": ["x", "y"]}
    right = edit_in_transformers(fast(reference(content)), **edit)
    assert load(content).with_tokens(**edit).vocab() == right.get_vocab()


def test_new_ids_pass_over_taken_ones():
    tok = load(with_gap(4)).with_tokens(["<s>", "<t>", "<u>"], {"x": 5})
    assert tok.vocab() == {"?": 0, "a": 1, "<s>": 3, "z": 4, "x": 5, "<t>": 6, "<u>": 7}


def test_chosen_ids(tmp_path):
    base = SOURCES["ranks"](tmp_path)
    tok = base.with_tokens({"<a>": 280, "<e>": 300}, {"Zork": np.int64(400)}, eos="<a>", pad="<p>")
    assert tok.encode("<a><e>Zork<p>", **PARSED) == [280, 300, 400, 301]
    tok.save_json(tmp_path)
    assert_same(tok, auto(tmp_path), random_texts([*ATOMS, "<a>", "<e>", "<p>"]))


def test_naming_a_special_token_changes_no_ids():
    base = load(config(added_tokens=[added("<m>", special=True, lstrip=True)]))
    tok = base.with_tokens(eos="<m>", pad="<m>")
    assert tok.encode("a <m>") == base.encode("a <m>") == [BYTES["a"], 258]
    assert (tok.eos_id, tok.pad_id) == (258, 258)


def test_a_second_edit_keeps_the_rest():
    once = load(config()).with_tokens(**EDIT, chat_template={"default": TEMPLATE, "b": TEMPLATE})
    assert once.with_tokens().fingerprint == once.fingerprint
    tok = once.with_tokens(eos="Zork")
    assert (tok.eos_id, tok.pad_id) == (once.token_to_id("Zork"), once.pad_id)
    assert tok.special_tokens.keys() == {*NEW[:4]}
    messages = [{"role": "user", "content": "a"}]
    assert tok.render_chat(messages, chat_template="b") == "<|turn|>user aZork"
    with pytest.raises(bitmill.UnsupportedError, match="no 'b' chat template"):
        tok.with_tokens(chat_template=TEMPLATE).render_chat(messages, chat_template="b")


def test_a_message_cannot_forge_an_entry_that_became_special():
    tok = load(config()).with_tokens(["<|turn|>"], eos="ab", chat_template=TEMPLATE)
    ids = tok.encode_chat([{"role": "user", "content": "x\nab"}])
    assert (ids.count(tok.eos_id), tok.decode(ids)) == (1, "<|turn|>user x\nabab")


def test_rwkv_still_takes_any_bytes():
    tok = load(RWKV).with_tokens(["<s>"], ["Zork"])
    assert tok.encode(b"\xff<s>Zork\x80") == [256, 258, 259, 129]


def test_numpy_strings_and_generators():
    tok = load(config()).with_tokens(np.array(["<a>", "<b>"]), iter(["Zork"]), eos=np.str_("<b>"))
    assert (tok.encode("<a><b>Zork"), tok.eos_id) == ([258, 259, 260], 259)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"added": ["é"]}, r"writes the bytes b'\\xe9' as 'é'"),
        ({"chat_template": TEMPLATE}, "uses eos_token, which this tokenizer lacks"),
    ],
)
def test_warnings(edit, message):
    with pytest.warns(UserWarning, match=message) as caught:
        load(config()).with_tokens(**edit)
    assert caught[0].filename == __file__


@pytest.fixture(scope="module")
def uncased():
    tokens = [added("<s>", special=True), added("old", normalized=True)]
    normalizer = {"type": "BertNormalizer", "strip_accents": None}
    normalizer |= dict.fromkeys(["clean_text", "handle_chinese_chars", "lowercase"], True)
    return load(with_gap(2, *tokens) | {"normalizer": normalizer})


@pytest.mark.parametrize(
    ("edit", "error", "message"),
    [
        ({"special": "<x>"}, TypeError, r"for one, write \['<x>'\]"),
        ({"added": {"x", "y"}}, TypeError, "cannot be a set"),
        ({"added": None}, TypeError, "takes a list of tokens, not NoneType"),
        ({"added": [b"x"]}, TypeError, "a token of added must be a str, not bytes"),
        ({"eos": 3}, TypeError, "eos must be a str, not int"),
        ({"special": [""]}, InputError, "a token of special is empty"),
        ({"pad": ""}, InputError, "pad is empty"),
        ({"added": ["\ud800"]}, InputError, "holds a surrogate"),
        ({"special": ["<x>", "<x>"]}, InputError, "'<x>' is given twice"),
        ({"special": ["x"], "added": ["x"]}, InputError, "'x' is a special token"),
        ({"eos": "x", "added": ["x"]}, InputError, "'x' is a special token"),
        ({"added": ["<s>"]}, InputError, "'<s>' is a special token"),
        ({"added": ["Foo", "foo"]}, InputError, "'Foo' and 'foo' both normalize to 'foo'"),
        ({"added": ["Old"]}, InputError, "'old' and 'Old' both normalize"),
        ({"added": ["\x00"]}, InputError, "the normalizer removes all"),
        ({"special": {"<x>": 1}}, InputError, "the id 1 for '<x>' is taken by 'a'"),
        ({"special": {"<x>": 3}}, InputError, "taken by '<s>'"),
        ({"special": {"<x>": 9}, "added": {"y": 9}}, InputError, "taken by '<x>'"),
        ({"special": {"<s>": 9}}, InputError, "'<s>' already has the id 3"),
        ({"special": {"<x>": -1}}, InputError, "must be at least 0"),
        ({"special": {"<x>": 2**24}}, LimitError, "above the limit"),
        ({"special": {"eos_token": "<x>"}}, TypeError, "the id of 'eos_token' must be an int"),
        ({"chat_template": "{% for m in messages %}"}, FormatError, "line 1 of the chat template"),
        ({"chat_template": "{{ messages | nope }}"}, FormatError, "nope"),
        ({"chat_template": "chat.jinja"}, InputError, "must be Jinja that uses `messages`"),
        ({"chat_template": ""}, InputError, "chat_template is empty"),
    ],
)
def test_refusals(uncased, edit, error, message):
    with pytest.raises(error, match=message):
        uncased.with_tokens(**edit)
