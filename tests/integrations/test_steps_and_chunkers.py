"""The adapters for datatrove and chonkie, beyond what their recipes use."""

import pickle

import chonkie
import pytest
from datatrove.data import Document
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.dedup import ESDatasetToSequence
from datatrove.pipeline.tokens import DocumentTokenizer, MegatronDocumentTokenizer, TokensCounter
from datatrove.pipeline.tokens.counter import LengthCounter
from support import counters, real, real_reference
from support.integrations import contents

from bitmill import UnsupportedError
from bitmill.compat.chonkie import tokenizer
from bitmill.compat.datatrove import accelerate
from tools import vocabularies

TEXTS = ["The mill stands by the river. " * 9, "Мельница стоит у реки.\n水车在河边。🦜 " * 9]
STEPS = {
    "the model's template": (DocumentTokenizer, {"seed": 0}),
    "an EOS in its place": (DocumentTokenizer, {"seed": 0, "eos_token": "</s>"}),
    "loss masks": (DocumentTokenizer, {"seed": 0, "save_loss_metadata": True}),
    "megatron": (MegatronDocumentTokenizer, {"eos_token": "</s>"}),
    "substrings": (ESDatasetToSequence, {}),
}


def documents():
    texts = [*TEXTS, "", "a </s> b <s>"]
    return [Document(text, "id", metadata={"no_loss_ranges": [(4, 8)]}) for text in texts]


def file_of(name):
    return str(vocabularies.tokenizer_json(name))


@pytest.mark.parametrize("name", STEPS)
def test_steps_write_the_same_bytes(name, tmp_path):
    kind, options = STEPS[name]
    plain, fast = (
        kind(str(tmp_path / folder), tokenizer_name_or_path=file_of("mistral-v1"), **options)
        for folder in ("plain", "fast")
    )
    plain.run(documents())
    accelerate(fast).run(documents())
    assert contents(tmp_path / "fast") == contents(tmp_path / "plain")


def test_a_worker_process_writes_wide_ids(tmp_path):
    for folder, wrap in [("plain", lambda step: step), ("fast", accelerate)]:
        step = DocumentTokenizer(str(tmp_path / folder), file_of("qwen"), shuffle_documents=False)
        LocalPipelineExecutor(
            [documents(), wrap(step)],
            tasks=2,
            workers=2,
            logging_dir=str(tmp_path / f"{folder} logs"),
            start_method="spawn",
        ).run()
    assert contents(tmp_path / "fast") == contents(tmp_path / "plain")


def test_counts_come_from_bitmill():
    plain = TokensCounter(file_of("mistral-v1"))
    fast = accelerate(accelerate(plain))
    before = counters(fast.tokenizer._tok)
    assert list(fast(documents())) == list(plain(documents()))
    assert counters(fast.tokenizer._tok) != before
    ids = plain.tokenizer.encode(TEXTS[1]).ids
    assert fast.tokenizer.decode(ids) == plain.tokenizer.decode(ids)
    assert fast.tokenizer.encode(TEXTS[1]).tokens == plain.tokenizer.encode(TEXTS[1]).tokens


def test_what_datatrove_refuses():
    with pytest.raises(TypeError, match="has a tokenizer_name_or_path, not LengthCounter"):
        accelerate(LengthCounter())
    step = TokensCounter(file_of("mistral-v1"))
    step.tokenizer.enable_truncation(5)
    with pytest.raises(UnsupportedError, match=r"sets truncation.*step\.tokenizer\.no_truncation"):
        accelerate(step)
    step.tokenizer.no_truncation()
    assert list(accelerate(step)(documents())) == list(step(documents()))


@pytest.mark.parametrize("name", ["gpt2", "mistral-v1"])
@pytest.mark.parametrize("kind", ["TokenChunker", "SentenceChunker", "RecursiveChunker"])
def test_chunkers(kind, name):
    def facts(backend):
        chunker = getattr(chonkie, kind)(backend, chunk_size=16)
        rows = [*map(chunker.chunk, TEXTS), *chunker.chunk_batch(TEXTS)]
        return [[(c.text, c.start_index, c.end_index, c.token_count) for c in row] for row in rows]

    ours = pickle.loads(pickle.dumps(tokenizer(real(name))))
    assert facts(ours) == facts(real_reference(name))


def test_chunks_keep_special_tokens():
    text = "one<|endoftext|>two"
    ours, theirs = tokenizer(real("gpt2")), real_reference("gpt2")
    assert [chunk.text for chunk in chonkie.TokenChunker(ours)(text)] == [text]
    assert [chunk.text for chunk in chonkie.TokenChunker(theirs)(text)] == ["onetwo"]
