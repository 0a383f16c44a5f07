"""Which encoding each of OpenAI's models uses, as far as tiktoken 0.14 knows."""

from contextlib import suppress

from bitmill.tokenizer.sources.encodings import TIKTOKEN_ENCODINGS

_FIRST_MODELS = ("ada", "babbage", "curie", "davinci")
_FIRST_VARIANTS = ("{}", "text-{}-001", "text-similarity-{}-001", "text-search-{}-doc-001")

_MODELS = {
    "gpt2": "gpt2 gpt-2",
    "r50k_base": "code-search-ada-code-001 code-search-babbage-code-001 "
    + " ".join(variant.format(model) for variant in _FIRST_VARIANTS for model in _FIRST_MODELS),
    "p50k_base": "code-cushman-001 code-cushman-002 code-davinci-001 code-davinci-002 "
    "cushman-codex davinci-codex text-davinci-002 text-davinci-003",
    "p50k_edit": "code-davinci-edit-001 text-davinci-edit-001",
    "cl100k_base": "babbage-002 davinci-002 gpt-3.5 gpt-3.5-turbo gpt-35-turbo gpt-4 "
    "text-embedding-3-large text-embedding-3-small text-embedding-ada-002",
    "o200k_base": "gpt-4.1 gpt-4o gpt-5 o1 o3 o4-mini",
}
# Dated and fine-tuned models are recognized by the prefix of their name. The first match counts.
_PREFIXES = {
    "o200k_harmony": "gpt-oss-",
    "o200k_base": "chatgpt-4o- ft:gpt-4o gpt-4.1- gpt-4.5- gpt-4o- gpt-5 o1- o3- o4-mini-",
    "cl100k_base": "ft:babbage-002 ft:davinci-002 ft:gpt-3.5-turbo ft:gpt-4 "
    "gpt-3.5-turbo- gpt-35-turbo- gpt-4-",
}

_BY_MODEL = {model: name for name, models in _MODELS.items() for model in models.split()}
_BY_PREFIX = {prefix: name for name, prefixes in _PREFIXES.items() for prefix in prefixes.split()}


def encoding_name_for_model(model_name: str) -> str:
    """Return the name of the encoding that one of OpenAI's models uses, without loading it.

    >>> import bitmill.compat.tiktoken as tiktoken
    >>> tiktoken.encoding_name_for_model("gpt-4o")
    'o200k_base'

    Raises:
        KeyError: The model is unknown.
    """
    if model_name in _BY_MODEL:
        return _BY_MODEL[model_name]
    for prefix, name in _BY_PREFIX.items():
        if model_name.startswith(prefix):
            return name
    raise KeyError(f"no encoding is known for the model {model_name!r}; name one with get_encoding")


def encodings_meant_by(name: str) -> list[str]:
    """Suggest encodings for a name that is a model's name, or the start of an encoding's name."""
    name = name.lower()
    with suppress(KeyError):
        return [encoding_name_for_model(name)]
    start = name.replace("-", "_") + "_"
    return [known for known in TIKTOKEN_ENCODINGS if f"{known}_".startswith(start)]
