"""Real tokenizers of transformers, and random ways to call them."""

from functools import cache

import transformers

from support import config, reference
from support.tallies import is_panic
from tools.downloads import from_hub

MODELS = {
    "gpt2": "openai-community/gpt2",
    "bert": "google-bert/bert-base-uncased",
    "t5": "google-t5/t5-small",
    "xlm-r": "FacebookAI/xlm-roberta-base",
    "roberta": "FacebookAI/roberta-base",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
WORDS = [
    *["the", "The", "of", "tokenization", "unbelievably", "it's", "1234567", "(x)", "...", "a"],
    *["naïve", "e\u0301", "ﬁn", "中文", "Привет", "😀", "\n", "  ", ""],
    *["<s>", "</s>", "<mask>", "[SEP]", "<|endoftext|>", "<|im_end|>"],
]


@cache
def pretrained(name):
    """Load a tokenizer once. Tests share it, so they must not change it."""
    from_hub(MODELS[name], "tokenizer.json")  # to skip the test, if the hub is out of reach
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODELS[name])
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer


def small(kind=transformers.PreTrainedTokenizerFast):
    backend = reference(config())
    return kind(tokenizer_object=backend, pad_token="<pad>", eos_token="</s>")


def random_call(rng):
    """The texts and perhaps the pairs of a batch, and options. Some do not go together."""
    is_split, count = rng.random() < 0.25, rng.randint(1, 4)

    def text():
        words = rng.choices(WORDS, k=rng.choice([0, 1, 3, 8, 20]))
        return words if is_split else " ".join(words)

    inputs = [[text() for _ in range(count)] for _ in range(rng.randint(1, 2))]
    options = {
        "is_split_into_words": is_split,
        "add_special_tokens": rng.random() < 0.7,
        "split_special_tokens": rng.random() < 0.3,
        "padding": rng.choice([True, "longest", "max_length", False]),
        "padding_side": rng.choice([None, "left", "right"]),
        "return_token_type_ids": rng.choice([None, True, False]),
    }
    for name in ("attention_mask", "special_tokens_mask", "offsets_mapping", "length"):
        options[f"return_{name}"] = rng.random() < 0.5
    if options["padding"] and rng.random() < 0.3:
        options["pad_to_multiple_of"] = rng.choice([1, 4, 8])
    if rng.random() < 0.75:
        strategies = [True, "longest_first", "only_first", "only_second"][: 2 + len(inputs)]
        options["truncation"] = rng.choice(strategies)
        options["max_length"] = rng.choice([2, 4, 5, 8, 13, 16, 24, 32, 40])
        if rng.random() < 0.5:
            options |= {"return_overflowing_tokens": True, "stride": rng.choice([0, 0, 1, 3])}
    elif options["padding"] == "max_length":
        options["max_length"] = rng.choice([30, 150])
    return inputs, options


def outcome(function, *args, **options):
    """Return the result or the error, which may be a panic and so not an `Exception`."""
    try:
        return function(*args, **options)
    except BaseException as error:
        if not isinstance(error, Exception) and not is_panic(error):
            raise
        return error
