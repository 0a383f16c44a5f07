"""A corpus of conversations has the ids and labels that TRL's `SFTTrainer` prepares."""

import json
import random

import jinja2
import numpy as np
import pytest
import transformers
from datasets import Dataset, IterableDataset
from support.chat import random_chat, tokenizers_for
from trl import SFTConfig, SFTTrainer
from trl.chat_template_utils import get_training_chat_template

import bitmill
from bitmill.corpus.conversations import DATE
from bitmill.tokenizer.chat.template import Template
from tools import vocabularies
from tools.chat_templates import templates

MARKED = [name for name in templates() if name.endswith("_training")]


@pytest.fixture(scope="module")
def trainer(tmp_path_factory):
    """A trainer whose tokenizer the tests replace."""
    reference = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    sizes = {"n_layer": 1, "n_head": 1, "n_embd": 2, "vocab_size": len(reference)}
    network = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes))
    options = {"assistant_only_loss": True, "max_length": None, "report_to": "none"}
    config = SFTConfig(str(tmp_path_factory.mktemp("trainer")), use_cpu=True, **options)
    dataset = Dataset.from_list([{"messages": random_chat(random.Random(0))[0][-2:]}])
    return SFTTrainer(network, config, train_dataset=dataset, processing_class=reference)


@pytest.fixture(autouse=True)
def _same_day(monkeypatch):
    clock = type("clock", (), {"now": staticmethod(lambda: DATE)})
    monkeypatch.setattr("transformers.utils.chat_template_utils.datetime", clock)


def from_trl(trainer, reference, records):
    """The ids and labels of each record, or None if the template refuses it."""
    trainer.chat_template = reference.chat_template
    for record in records:
        dataset = IterableDataset.from_generator(lambda record=record: [record])
        try:
            [row] = trainer._prepare_dataset(dataset, reference, trainer.args, False, None, "train")
            yield row["input_ids"], row["labels"]
        except (jinja2.TemplateError, TypeError):
            yield None


def check(trainer, reference, folder):
    rng, records = random.Random(0), []
    for number in range(40):
        messages, tools = random_chat(rng)
        variables = {"enable_thinking": False} if number % 5 == 0 else {}
        if not tools or "tools" in Template(reference.chat_template).names:
            saved = json.dumps(tools) if tools and number % 2 else tools
            records.append(
                {"messages": messages, "tools": saved, "chat_template_kwargs": variables}
            )
    file = folder / "chats.jsonl"
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    tok = bitmill.load(reference)
    bitmill.corpus.build(tok, file, folder / "out", chat="messages", on_bad_record="skip")
    corpus = bitmill.corpus.open(folder / "out")
    ours = {
        corpus.source(at)[1]: (
            ids.tolist(),
            np.where(corpus.loss_mask(at), ids.astype(np.int64), -100).tolist(),
        )
        for at, ids in enumerate(corpus)
    }
    assert ours
    rejects = folder / "out/rejects.jsonl"
    rejected = map(json.loads, rejects.read_text().splitlines() if rejects.exists() else [])
    causes = {each["line"]: each["cause"] for each in rejected}
    for line, theirs in enumerate(from_trl(trainer, reference, records), 1):
        if "list of parts" not in causes.get(line, ""):  # TRL trains on these without their text
            assert ours.get(line) == theirs, records[line - 1]


@pytest.mark.parametrize("name", MARKED)
def test_every_marked_template(trainer, name, tmp_path, monkeypatch):
    _, reference = tokenizers_for(name)
    monkeypatch.setattr(reference, "chat_template", templates()[name])
    check(trainer, reference, tmp_path)


def test_a_real_model(trainer, tmp_path, monkeypatch):
    reference = trainer.processing_class
    monkeypatch.setattr(reference, "chat_template", get_training_chat_template(reference))
    check(trainer, reference, tmp_path)


@pytest.mark.parametrize(
    ("vocabulary", "eos", "name"),
    [
        ("qwen", "<|im_end|>", "qwen3_training"),
        ("mistral-v1", "</s>", "mistral_training"),
        ("gpt2", "<|endoftext|>", "phi3_training"),
    ],
)
def test_real_vocabularies(trainer, vocabulary, eos, name, tmp_path):
    reference = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(vocabularies.tokenizer_json(vocabulary)),
        bos_token=eos,
        eos_token=eos,
        chat_template=templates()[name],
    )
    check(trainer, reference, tmp_path)
