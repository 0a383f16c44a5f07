"""Windows in PyTorch's loaders and in transformers' models, and the example that trains on them."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler
from transformers import AutoModelForCausalLM

import bitmill
from tools.downloads import from_hub

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EXAMPLE = str(Path(__file__).parents[2] / "examples/train.py")
LENGTH = 64


def record(n):
    question, answer = f"{n} + {n}?", f"It is {2 * n}{'!' * (n % 3)}"
    turns = {"system": "Add.", "user": question, "assistant": answer}
    messages = [{"role": role, "content": content} for role, content in turns.items()]
    return {"text": f"{question} {answer}", "messages": messages}


@pytest.fixture
def records(tmp_path):
    from_hub(MODEL, "tokenizer.json")  # skips if it is out of reach
    path = tmp_path / "records.jsonl"
    path.write_text("".join(json.dumps(record(n)) + "\n" for n in range(60)))
    return path


def opened(records, chat):
    bitmill.corpus.build(MODEL, records, out := records.with_name(f"shards-{chat}"), chat=chat)
    return bitmill.corpus.open(out)


@pytest.mark.parametrize("options", [[], ["--chat", "messages"]], ids=["text", "conversations"])
def test_the_example_goes_on_after_a_restart(options, records, tmp_path, monkeypatch, capsys):
    def train(out, steps):
        sizes = ["--steps", steps, "--length", LENGTH, "--batch-size", 1]
        line = [EXAMPLE, records, tmp_path / out, *sizes, *options]
        monkeypatch.setattr(sys, "argv", list(map(str, line)))
        runpy.run_path(EXAMPLE, run_name="__main__")
        return capsys.readouterr().out.splitlines()

    straight = train("a", 3)
    assert train("b", 1) + train("b", 3) == straight
    assert len({line.split()[3] for line in straight}) == 3
    assert all(0 < float(line.split()[-1]) < 8 for line in straight)
    for checkpoint in tmp_path.glob("*/checkpoint.pt"):
        checkpoint.unlink()  # each is large


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@torch.no_grad()
def test_a_packed_window_has_the_loss_of_its_conversations_alone(attention, records):
    corpus = opened(records, "messages").split(0.05)[0]
    (batch,) = DataLoader(corpus.windows(128))
    model = AutoModelForCausalLM.from_pretrained(
        MODEL, dtype=torch.float32, attn_implementation=attention
    )
    total = count = 0
    for index, ids in enumerate(corpus):
        ids, mask = ids.astype(np.int64), corpus.loss_mask(index)
        labels = torch.tensor(np.where(mask, ids, -100))
        total += model(torch.tensor(ids)[None], labels=labels[None]).loss.item() * mask.sum()
        count += mask.sum()
    alone = pytest.approx(total / count, rel=1e-4)
    assert model(**batch, use_cache=False).loss.item() == alone
    # The manual warns of these two.
    assert model(**batch, use_cache=True).loss.item() != alone
    assert model(**batch, attention_mask=torch.ones(1, 128), use_cache=False).loss.item() != alone


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_ranks_and_workers_share_a_mix(start, records):
    parts = [opened(records, chat).split(0.8)[0] for chat in (None, "messages")]
    windows = bitmill.corpus.mix([(part.windows(LENGTH, seed=1), 1) for part in parts])
    sampler = DistributedSampler(windows, num_replicas=2, rank=1)
    loader = DataLoader(windows, 4, sampler=sampler, num_workers=2, multiprocessing_context=start)
    batches = list(loader)
    for key in ("input_ids", "labels", "position_ids"):
        rows = torch.cat([batch[key] for batch in batches])
        assert rows.dtype == torch.int64
        assert rows.tolist() == [windows[index][key].tolist() for index in sampler]
