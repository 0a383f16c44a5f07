"""Real vocabularies against any release of tokenizers, whose interface changed with 1.0.

The other tests need 0.23, as transformers does. `make latest` runs this one with the newest too.
"""

import pytest

import bitmill
from bitmill.cli.references import reference_for
from bitmill.tokenizer.sources.finding import fetch
from tools import texts, vocabularies


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["gpt2", "smollm2", "modernbert", "deepseek-v3", "bert-base-uncased", "t5-small"]
)
def test_prose_in_every_script(name):
    path = vocabularies.original(name, "tokenizer.json")
    tok, reference = bitmill.load(path), reference_for(fetch(path, None))
    for language, text in texts.translations().items():
        assert tok.encode(text[:5000]) == reference.encode(text[:5000]), language
