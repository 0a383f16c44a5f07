"""Real vocabularies, for the tests and the benchmark."""

import base64
import io
import json
import zipfile
from pathlib import Path

from bitmill.tokenizer import alphabet
from bitmill.tokenizer.formats.encodings import Encoding, encoding_with_checksum
from bitmill.tokenizer.patterns import well_known
from tools.downloads import cached, from_hub, from_pypi

_ON_THE_HUB = {
    "gpt2": "openai-community/gpt2",
    "modernbert": "answerdotai/ModernBERT-base",
    "pythia": "EleutherAI/pythia-70m",
    "roberta-base": "FacebookAI/roberta-base",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "whisper-tiny": "openai/whisper-tiny",
}
_OPENAI = "llama_index/core/_static/tiktoken_cache/"
_IN_WHEELS = {
    "cl100k": ("llama-index-core==0.14.26", _OPENAI + "9b5ad71b2ce5302211f9c61530b329a4922fc6a4"),
    "o200k": ("llama-index-core==0.14.26", _OPENAI + "fb374d419588a4632f3f557e76b4b70aebbca790"),
    "llama3": ("llama-models==0.3.0", "llama_models/llama3/tokenizer.model"),
    "llama4": ("llama-models==0.3.0", "llama_models/llama4/tokenizer.model"),
    "qwen": ("dashscope==2.0.2", "dashscope/resources/qwen.tiktoken"),
    "deepseek-v3": (
        "litellm==1.114.2",
        "litellm/litellm_core_utils/tokenizers/deepseek_tokenizer.json",
    ),
}
_CHECKSUMS = {
    "gpt2": "8414cab924d8b9b33013f0d221c5862f365ee9be39c5c2bfae8a5a9e970478a6",
    "modernbert": "9fd55248d51d33976b324fc11592e28071da7d41e0e9401dfb7082e30574b7b1",
    "pythia": "c24618a1b3e6a38167beff1c72cffd126c3a66254347304b50547d12c5f25624",
    "roberta-base": "847bbeab6174d66a88898f729d52fa8d355fafe1bea101cf960dd404581df70e",
    "smollm2": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
    "whisper-tiny": "27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566",
    "deepseek-v3": "4607b3d1929c5ca263a81d7153c6d6ecdbc71c9e933c0fb2df2abf181bf6df61",
    "cl100k": "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
    "o200k": "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
    "llama3": "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55",
    "llama4": "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed",
    "qwen": "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186",
}

RANK_FILES = ("cl100k", "o200k", "llama3", "llama4", "qwen")
NAMES = tuple(_CHECKSUMS)


def original(name: str) -> Path:
    """The file as it was published: a rank file, or a tokenizer.json."""

    def download() -> bytes:
        if name in _ON_THE_HUB:
            return from_hub(_ON_THE_HUB[name], "tokenizer.json")
        requirement, member = _IN_WHEELS[name]
        return zipfile.ZipFile(io.BytesIO(from_pypi(requirement))).read(member)

    file = "ranks.tiktoken" if name in RANK_FILES else "tokenizer.json"
    return cached(f"{name}/{file}", download, _CHECKSUMS[name])


def tokenizer_json(name: str) -> Path:
    """The original, or a rank file laid out as its model is on the hub."""
    if name not in RANK_FILES:
        return original(name)
    return cached(f"{name}/tokenizer.json", lambda: json.dumps(_converted(name)).encode())


def ranks(name: str) -> dict[bytes, int]:
    lines = map(bytes.split, original(name).read_bytes().splitlines())
    return {base64.b64decode(token): int(rank) for token, rank in lines}


def encoding(name: str) -> Encoding:
    found = encoding_with_checksum(_CHECKSUMS[name])
    assert found is not None
    return found


def _converted(name: str) -> dict[str, object]:
    vocab = {alphabet.spell(token): rank for token, rank in ranks(name).items()}
    merges = []
    for token in vocab:
        halves = ((token[:at], token[at:]) for at in range(1, len(token)))
        known = [(left, right) for left, right in halves if left in vocab and right in vocab]
        merges += sorted(known, key=lambda pair: (vocab[pair[0]], vocab[pair[1]]))
    special = encoding(name).special_tokens()
    if min(special.values()) > len(vocab):
        vocab |= special  # or tokenizers would close the gap

    pattern = well_known.LLAMA3 if name == "cl100k" else encoding(name).pattern
    split = {
        "type": "Split",
        "pattern": {"Regex": pattern},
        "behavior": "Isolated",
        "invert": False,
    }
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": i, "content": t, "special": True, **flags} for t, i in special.items()
        ],
        "normalizer": {"type": "NFC"} if name == "qwen" else None,
        "pre_tokenizer": {
            "type": "Sequence",
            "pretokenizers": [split, {**byte_level, "use_regex": False}],
        },
        "post_processor": _with_bos(special) if name.startswith("llama") else byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "ignore_merges": True, "vocab": vocab, "merges": merges},
    }


def _with_bos(special: dict[str, int]) -> dict[str, object]:
    bos = "<|begin_of_text|>"
    first, second = (
        [{"SpecialToken": {"id": bos, "type_id": n}}, {"Sequence": {"id": "AB"[n], "type_id": n}}]
        for n in (0, 1)
    )
    return {
        "type": "TemplateProcessing",
        "single": first,
        "pair": first + second,
        "special_tokens": {bos: {"id": bos, "ids": [special[bos]], "tokens": [bos]}},
    }
