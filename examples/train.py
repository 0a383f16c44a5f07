"""Trains a small model on JSON Lines, and goes on from its checkpoint when it is run again.

    python examples/train.py articles.jsonl run --steps 100
    python examples/train.py chats.jsonl run --steps 100 --chat messages

It needs torch and transformers.
"""

import argparse
import zlib
from pathlib import Path

import torch
from torch.utils.data import DataLoader
from transformers import AutoModelForCausalLM

import bitmill


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a small model on JSON Lines.")
    parser.add_argument("records", help="a file, folder or glob")
    parser.add_argument("out", type=Path, help="the folder for the shards and the checkpoint")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--chat", metavar="FIELD", help="the field with each record's messages")
    parser.add_argument("--length", type=int, default=512, help="tokens in a window")
    parser.add_argument("--batch-size", type=int, default=2)
    parser.add_argument("--steps", type=int, default=10, help="the step at which to stop")
    args = parser.parse_args()

    # The second time, this finds the corpus finished. A conversation must fit in a window.
    shards, limit = args.out / "shards", args.length if args.chat else None
    bitmill.corpus.build(args.model, args.records, shards, chat=args.chat, max_tokens=limit)
    windows = bitmill.corpus.open(shards).windows(args.length, seed=0)

    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32).train()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    checkpoint, step = args.out / "checkpoint.pt", 0
    if checkpoint.exists():
        step, weights = torch.load(checkpoint)
        model.load_state_dict(weights)

    # The step is all that the data needs in order to resume.
    left = windows[step * args.batch_size : args.steps * args.batch_size]
    for batch in DataLoader(left, args.batch_size, num_workers=2, drop_last=True):
        # Without a cache or an attention mask, the position ids keep the documents apart.
        loss = model(**batch, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        step += 1
        checksum = zlib.crc32(b"".join(each.numpy().tobytes() for each in batch.values()))
        print(f"step {step}: batch {checksum:08x}, loss {loss.item():.3f}")
    torch.save((step, model.state_dict()), draft := checkpoint.with_suffix(".tmp"))
    draft.replace(checkpoint)
    if step < args.steps:
        print(f"The {len(windows):,} windows ran out after step {step}.")


if __name__ == "__main__":
    main()
