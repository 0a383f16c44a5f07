"""Small hard inputs, with the values that the reference libraries gave for them."""

import json
from pathlib import Path

import pytest
from support import BYTES, load, real_file, variants

CASES = list(map(json.loads, Path(__file__).with_name("cases.jsonl").read_text().splitlines()))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(case):
    if content := case.get("tokenizer_json"):
        if case.get("with_bytes"):
            content["model"]["vocab"] |= BYTES
        loaded = load(content)
    else:
        loaded = real_file(case["vocab"], case["file"])
    for tok in variants(loaded):
        if case["text"] is not None:
            ids = tok.encode(case["text"], add_special_tokens=case["add_special_tokens"])
            assert ids == case["ids"]
        decoded = tok.decode(case["ids"], unknown_ids=case.get("unknown_ids", "error"))
        assert decoded == case["decoded"]
