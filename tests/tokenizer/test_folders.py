"""What the files beside a model mean, compared with transformers' AutoTokenizer."""

import inspect
import json
import tempfile
from pathlib import Path

import gguf
import pytest
import transformers
from support import BYTES, added, rank_file, seeded
from support.folder import (
    assert_as_transformers,
    assert_same_inputs,
    auto,
    configured,
    sentencepiece_model,
    tokenizer_json,
    vocab_json,
    vocab_txt,
    write,
)
from transformers.models.auto import tokenization_auto

import bitmill
from bitmill import FormatError
from bitmill.corpus.fingerprints import once_had_fingerprint
from bitmill.tokenizer.formats.classes import CLASSES
from bitmill.tokenizer.formats.model_types import CLASS_BY_TYPE, GENERIC, short_name
from tools import vocabularies
from tools.downloads import from_hub

BERT = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
ROBERTA = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
RANKS = rank_file({bytes([byte]): byte for byte in range(256)})
HELLO = [{"role": "user", "content": "Hello"}]


def listing(first, **tokens):
    """A config whose EOS is `<end>`, and that lists it and `<note>` from this id on."""
    listed = {first: {"content": "<end>", "special": True}, first + 1: {"content": "<note>"}}
    return {"eos_token": "<end>", "added_tokens_decoder": listed, **tokens}


def test_tokens_that_only_the_config_lists(tmp_path):
    write(tmp_path, tokenizer_json() | configured(**listing(258)))
    tok = assert_as_transformers(tmp_path, "<note>a<end>")
    assert (tok.encode("<note>a<end>"), tok.eos_id) == ([259, 97, 258], 258)
    assert tok.decode([259, 97, 258], skip_special_tokens=True) == "<note>a"


@pytest.mark.slow
@seeded
def test_random_ways_to_list_tokens(rng):
    texts = ["<a>", "<b>", "<c>", "<d>", "<e>", "<f>", "ab"]
    flags = ["lstrip", "rstrip", "single_word", "normalized"]

    def flagged(text, **more):
        return {"content": text, **{flag: rng.random() < 0.3 for flag in flags}, **more}

    def names(**kind):
        keys = ["bos_token", "eos_token", "pad_token", "cls_token", "image_token"]
        chosen = {key: rng.choice(texts) for key in rng.sample(keys, rng.randint(0, 3))}
        return {k: flagged(t, **kind) if rng.random() < 0.3 else t for k, t in chosen.items()}

    own = [
        flagged(t, special=rng.random() < 0.5) for t in rng.sample(texts[:-1], rng.randint(0, 2))
    ]
    new = [text for text in texts[:-1] if text not in [token["content"] for token in own]]
    listed = dict(enumerate([*(token["content"] for token in own), *new[: rng.randint(0, 2)]], 258))
    settings, token_map = names(__type="AddedToken"), names()
    if "image_token" in settings:
        token_map.pop("image_token", None)
    key = rng.choice(["additional_special_tokens", "extra_special_tokens"])
    settings[key] = rng.sample(texts, rng.randint(0, 2))
    if rng.random() < 0.3:
        settings["extra_special_tokens"] = {"audio_token": rng.choice(texts)}
    if rng.random() < 0.5:
        settings["added_tokens_decoder"] = {
            number: flagged(text, special=rng.random() < 0.5) for number, text in listed.items()
        }
    files = tokenizer_json(*own, normalizer={"type": "Lowercase"}) | configured(**settings)
    files["special_tokens_map.json"] = token_map
    # transformers 5 overlooks that a token of this file is special, if it is named in these ways.
    if "__type" not in str(settings) and "audio_token" not in str(settings):
        files["added_tokens.json"] = {text: number for number, text in listed.items()}

    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), files)
        tok, right = bitmill.load(folder), auto(folder)
    assert tok.vocab() == right.get_vocab()
    text = " x".join(f" {text} {text.upper()} {text.lower()}" for text in texts)
    assert tok.encode(text) == right.encode(text)
    assert tok.decode(tok.encode(text), skip_special_tokens=True) == right.decode(
        right.encode(text), skip_special_tokens=True
    )
    roles = (right.bos_token_id, right.eos_token_id, right.pad_token_id)
    assert (tok.bos_id, tok.eos_id, tok.pad_id) == roles
    assert tok._core.lexicon.spec.named_tokens == right.special_tokens_map


def test_the_file_wins_over_a_stale_added_tokens_json(tmp_path):
    files = tokenizer_json(added("<now>")) | {"added_tokens.json": {"<once>": 258, "<more>": 259}}
    tok = assert_as_transformers(write(tmp_path, files | configured()))
    assert (tok.token_to_id("<once>"), tok.token_to_id("<more>")) == (None, 259)


@pytest.mark.parametrize(("more", "eos_id"), [({}, 259), ({"added_tokens_decoder": {}}, 258)])
def test_the_token_map_counts_only_in_an_older_folder(tmp_path, more, eos_id):
    files = tokenizer_json(added("<old>", special=True), added("<new>", special=True))
    files["special_tokens_map.json"] = {"eos_token": "<new>", "pad_token": "<new>"}
    tok = assert_as_transformers(write(tmp_path, files | configured(eos_token="<old>", **more)))
    assert (tok.eos_id, tok.pad_id) == (eos_id, None if more else 259)


@pytest.mark.parametrize(
    "files",
    [
        configured("LlamaTokenizer", legacy=True, **listing(40)),
        configured("LlamaTokenizer", legacy=True, eos_token="<end>")
        | {"added_tokens.json": {"<end>": 40, "<note>": 41}},
    ],
)
def test_tokens_beside_a_sentencepiece_file(tmp_path, files):
    write(tmp_path, {"tokenizer.model": sentencepiece_model("bpe")} | files)
    tok, right, text = bitmill.load(tmp_path), auto(tmp_path), "the<note>dog<end>"
    assert (tok.eos_id, tok.vocab()) == (40, right.get_vocab())
    assert tok.encode(text, parse_special_tokens=True) == right.encode(text)
    assert 41 in tok.encode(text)
    assert 40 not in tok.encode(text)


def test_a_listed_token_renames_a_piece(tmp_path):
    settings = {"eos_token": "<end>", "added_tokens_decoder": {39: {"content": "<end>"}}}
    write(tmp_path, {"tokenizer.model": sentencepiece_model("bpe")} | configured(**settings))
    tok = bitmill.load(tmp_path)
    assert (tok.eos_id, tok.vocab_size, tok.decode([39])) == (39, 40, "<end>")
    assert auto(tmp_path).eos_token_id == 39


def test_listing_a_sentencepiece_files_own_tokens_changes_nothing(tmp_path):
    write(tmp_path, {"tokenizer.model": sentencepiece_model("bpe")})
    fingerprint = bitmill.load(tmp_path).fingerprint
    listed = [{"content": text, "special": True} for text in ("<unk>", "<s>", "</s>")]
    listed = dict(enumerate([*listed, {"content": "<own>"}]))
    write(tmp_path, configured(added_tokens_decoder=listed))
    assert bitmill.load(tmp_path).fingerprint == fingerprint


def test_the_sentinels_of_t5_count_down(tmp_path):
    files = {"spiece.model": sentencepiece_model("unigram")}
    write(tmp_path, files | configured("T5Tokenizer", extra_ids=3, pad_token="</s>"))
    with pytest.warns(UserWarning, match="T5Tokenizer puts special tokens around"):
        tok = bitmill.load(tmp_path)
    assert tok.vocab() == auto(tmp_path).get_vocab()
    assert tok.token_to_id("<extra_id_0>") == tok.vocab_size - 1


TEKKEN = {
    "config": {"pattern": ".", "default_vocab_size": 3, "default_num_special_tokens": 2},
    "vocab": [{"rank": 0, "token_bytes": "YQ=="}],
}


@pytest.mark.parametrize(
    ("files", "options", "a"),
    [
        ({"tokenizer.model": RANKS}, {"pattern": "."}, 97),
        ({"tokenizer.model": RANKS}, {"pattern": ".", "special_tokens": {"<s>": 256}}, 97),
        ({"tekken.json": TEKKEN}, {}, 2),
        ({"rwkv_vocab_v20230424.txt": "1 'a' 1\n"}, {}, 1),
    ],
)
def test_other_formats_take_the_ids_that_are_stated(tmp_path, files, options, a):
    tok = bitmill.load(write(tmp_path, files | configured(**listing(300))), **options)
    assert tok.encode("<note>a<end>", parse_special_tokens=True) == [301, a, 300]
    assert (tok.eos_id, tok.decode([301, a, 300], skip_special_tokens=True)) == (300, "<note>a")


def test_a_config_renames_the_reserved_tokens_of_a_rank_file(tmp_path):
    files = {"tokenizer.model": vocabularies.original("cl100k").read_bytes()}
    tok = bitmill.load(write(tmp_path, files | configured(**listing(100258))))
    assert (tok.eos_id, tok.id_to_token(100259)) == (100258, "<note>")
    assert (tok.token_to_id("<|fim_prefix|>"), tok.token_to_id("<|endoftext|>")) == (None, 100257)


def test_tokens_beside_a_gguf(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "llama")
    writer.add_tokenizer_model("rwkv")
    writer.add_token_list(["<|endoftext|>", "a"])
    writer.add_eos_token_id(1)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    assert bitmill.load(write(tmp_path, {"config.json": {"model_type": "qwen2"}})).eos_id == 1
    tok = bitmill.load(write(tmp_path, configured(**listing(2))))
    assert (tok.encode("<note>a<end>"), tok.eos_id) == ([3, 1, 2], 2)


CLIP = vocab_json(
    merges=[("a", "b</w>"), ("t", "h"), ("th", "e</w>")], more=[f"{char}</w>" for char in BYTES]
)
BARE = {
    "Bert": vocab_txt(*BERT),
    "MPNet": vocab_txt("<s>", "<pad>", "</s>", "<unk>", *BERT, "<mask>"),
    "Funnel": vocab_txt("<pad>", "<unk>", "<cls>", "<sep>", "<mask>", "<s>", "</s>"),
    "GPT2": vocab_json("<|endoftext|>", "<s>"),
    "GPTNeoX": vocab_json("<|endoftext|>", "<|padding|>"),
    "Roberta": vocab_json(*ROBERTA, "<|endoftext|>"),
    "Bart": vocab_json(*ROBERTA[:4]),
    "Qwen2": vocab_json(),
    "CLIP": CLIP,
}


@pytest.mark.parametrize("kind", BARE)
def test_bare_vocabularies(tmp_path, kind):
    write(tmp_path, BARE[kind] | configured(f"{kind}Tokenizer"))
    assert_as_transformers(tmp_path, "a <mask> b [MASK]<s> <|endoftext|>the")


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("Roberta", {"add_prefix_space": True}),
        ("Roberta", {"trim_offsets": False, "sep_token": "<new>"}),
        ("Qwen2", listing(261, additional_special_tokens=["<end>", "<more>"])),
        ("GPT2", {"add_bos_token": True, "bos_token": "<new>", "unk_token": None}),
        ("CLIP", {"pad_token": "!"}),
        ("MPNet", {"do_lower_case": False}),
    ],
)
def test_the_settings_of_bare_vocabularies(tmp_path, kind, settings):
    write(tmp_path, BARE[kind] | configured(f"{kind}Tokenizer", **settings))
    assert_as_transformers(tmp_path, "a! <note> b<new><end><more>")


@pytest.mark.parametrize(("kind", "model_type"), [("Roberta", "bart"), ("MPNet", "mpnet")])
def test_the_class_may_come_from_the_models_type(tmp_path, kind, model_type):
    write(tmp_path, BARE[kind] | {"config.json": {"model_type": model_type}})
    assert_as_transformers(tmp_path, "a <mask><|endoftext|>")


def test_qwen_3_5_takes_marks_for_letters(tmp_path):
    write(tmp_path, vocab_json(merges=[("x", "Ì")]) | configured("Qwen3_5Tokenizer"))
    vocab = json.loads((tmp_path / "vocab.json").read_text())
    right = transformers.Qwen3_5Tokenizer(vocab=vocab, merges=[("x", "Ì")])
    assert_same_inputs(bitmill.load(tmp_path), right, "x\u0301 !\u0301")


def test_clip_decodes_to_words(tmp_path):
    tok, right = bitmill.load(write(tmp_path, CLIP | configured("CLIPTokenizer"))), auto(tmp_path)
    ids = tok.encode("The  café, ab")
    assert tok.decode(ids) == right.decode(ids)
    assert tok.decode(ids, skip_special_tokens=True) == "the café , ab"


SPELLED = {"type": "BPE", "vocab": {"<unk>": 0, "<s>": 1, "</s>": 2, "▁": 3, "a": 4}, "merges": []}
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"}
LLAMA = {"version": "1.0", "added_tokens": [], "pre_tokenizer": METASPACE, "model": SPELLED}
PADDING = {"strategy": "BatchLongest", "pad_id": 2, "pad_type_id": 0, "pad_token": "</s>"}


@pytest.mark.parametrize(
    ("files", "side"),
    [
        (configured("LlamaTokenizer"), "left"),
        (configured("LlamaTokenizerFast", padding_side="right"), "right"),
        (configured("GemmaTokenizer"), "left"),
        ({"config.json": {"model_type": "gemma2"}}, "left"),
        ({"config.json": {"model_type": "llama", "tokenizer_class": "LlamaTokenizer"}}, "left"),
        (configured("LlamaTokenizer") | {"config.json": {"model_type": "mistral"}}, "right"),
        (configured("LlamaTokenizer") | tokenizer_json(), "right"),
        (
            configured("LlamaTokenizer")
            | {"tokenizer.json": LLAMA | {"padding": PADDING | {"direction": "Right"}}},
            "right",
        ),
        (configured(), "right"),
    ],
)
def test_the_default_padding_side(tmp_path, files, side):
    write(tmp_path, {"tokenizer.json": LLAMA} | files)
    mask = bitmill.load(tmp_path).prepare(["a", "a a a"], pad_id=0)["attention_mask"]
    assert ("right" if mask[0, 0] else "left") == auto(tmp_path).padding_side == side


CUT_LEFT = {"direction": "Left", "max_length": 9, "strategy": "LongestFirst", "stride": 0}


@pytest.mark.parametrize(
    ("files", "ids"),
    [
        (configured(), [119, 120, 121]),
        (configured(model_max_length=10**30), [119, 120, 121]),
        (configured(max_len=2), [119, 120]),
        (configured(model_max_length=2) | tokenizer_json(truncation=CUT_LEFT), [120, 121]),
    ],
)
def test_truncation_without_a_length(tmp_path, files, ids):
    write(tmp_path, tokenizer_json() | files)
    found = bitmill.load(tmp_path).prepare("wxy", truncation=True)["input_ids"][0].tolist()
    assert found == auto(tmp_path)("wxy", truncation=True)["input_ids"] == ids


@pytest.mark.parametrize(
    "files",
    [
        {"chat_template.jinja": "usual", "additional_chat_templates/tool_use.jinja": "tools"},
        {"additional_chat_templates/rag.v2.jinja": "only\r\nthis"},
        {"chat_template.jinja": "usual", "additional_chat_templates/default.jinja": "wins"},
    ],
)
def test_templates_in_files_replace_those_of_the_config(tmp_path, files):
    named = [{"name": "default", "template": "old"}, {"name": "other", "template": "old"}]
    write(tmp_path, tokenizer_json() | configured(chat_template=named) | files)
    right = auto(tmp_path)
    templates = right.chat_template
    templates = templates if isinstance(templates, dict) else {"default": templates}
    for tok in (bitmill.load(tmp_path), bitmill.load(right)):
        assert tok._core.lexicon.spec.chat_templates == templates


def test_a_template_gets_every_named_token(tmp_path):
    settings = {"image_token": "<image>", "extra_special_tokens": {"boi": "<boi>"}}
    template = "{{ image_token }}{{ boi }}{{ unk_token }}{{ bos_token }}{{ messages[0].content }}"
    write(tmp_path, BARE["GPT2"] | configured("GPT2Tokenizer", chat_template=template, **settings))
    right = auto(tmp_path)
    right.save_pretrained(tmp_path / "saved")
    text = "<image><boi><|endoftext|><|endoftext|>Hello"
    assert right.apply_chat_template(HELLO, tokenize=False) == text
    bitmill.load(tmp_path).save_json(f"{tmp_path}/exported/")
    for source in (tmp_path, right, tmp_path / "saved", tmp_path / "exported"):
        tok = bitmill.load(source)
        assert (tok.render_chat(HELLO), tok.encode_chat(HELLO)) == (text, right.encode(text))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (configured(added_tokens_decoder={"one": {"content": "a"}}), "added_tokens_decoder"),
        (configured(additional_special_tokens=[7]), "additional_special_tokens"),
        (configured("GPT2Tokenizer", add_prefix_space="yes"), "add_prefix_space"),
        ({"special_tokens_map.json": {"eos_token": 2}}, "'eos_token' in special_tokens_map.json"),
        ({"added_tokens.json": '{"<a>": 258'}, "added_tokens.json is truncated"),
        ({"additional_chat_templates/a.jinja": b"\xff"}, "a.jinja holds invalid UTF-8"),
    ],
)
def test_a_bad_config_gets_its_cause(tmp_path, files, cause):
    with pytest.raises(FormatError, match=cause):
        bitmill.load(write(tmp_path, tokenizer_json() | files))


def test_a_fingerprint_from_before_these_settings_were_read(tmp_path):
    files = {"tokenizer.json": LLAMA, "chat_template.jinja": "usual"}
    before = bitmill.load(
        write(
            tmp_path,
            files
            | configured(pad_token="</s>", eos_token="</s>", bos_token="<s>", unk_token="<unk>"),
        )
    )
    settings = json.loads((tmp_path / "tokenizer_config.json").read_text())
    settings |= {"tokenizer_class": "LlamaTokenizer", "image_token": "<unk>", "max_len": 9}
    write(tmp_path, {"tokenizer_config.json": settings, "additional_chat_templates/a.jinja": "a"})
    after = bitmill.load(tmp_path)
    assert after.fingerprint != before.fingerprint
    assert once_had_fingerprint(after, before.fingerprint)
    write(tmp_path, {"tokenizer_config.json": settings | {"image_token": "<new>"}})
    assert not once_had_fingerprint(bitmill.load(tmp_path), before.fingerprint)


@pytest.mark.slow
def test_the_tables_of_classes_are_those_of_transformers(comparisons):
    for model_type, name in CLASS_BY_TYPE.items():
        if theirs := tokenization_auto.TOKENIZER_MAPPING_NAMES.get(model_type):
            assert short_name(theirs) == name, model_type
            comparisons.count("model types")
        else:
            comparisons.leave_out("model types", "transformers names no class for them")
    for name, ours in CLASSES.items():
        theirs = tokenization_auto.tokenizer_class_from_name(f"{name}Tokenizer")
        if name in (GENERIC, "CpmAnt") or theirs is None:  # CpmAnt's side is an argument
            comparisons.leave_out("classes", "transformers has no class with fixed defaults")
            continue
        comparisons.count("classes")
        assert (theirs.padding_side == "left") == ours.pads_left, name
        assert issubclass(theirs, transformers.PreTrainedTokenizerFast) != ours.is_python, name
        parameters = inspect.signature(theirs.__init__).parameters
        for key, value in {**ours.tokens, **ours.options}.items():
            if value is not None and key in parameters:
                assert (parameters[key].default or False) == value, (name, key)
                comparisons.count("defaults")
            elif value is not None:
                comparisons.leave_out("defaults", "the class has no such parameter")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("repository", "names"),
    [
        ("FacebookAI/roberta-base", ["vocab.json", "merges.txt", "config.json"]),
        ("sentence-transformers/all-mpnet-base-v2", ["vocab.txt", "special_tokens_map.json"]),
    ],
)
def test_real_bare_vocabularies(tmp_path, repository, names):
    for name in [*names, "tokenizer_config.json"]:
        write(tmp_path, {name: from_hub(repository, name)})
    assert_as_transformers(tmp_path, "Paris is the <mask> of France.<|endoftext|>")
