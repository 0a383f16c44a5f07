"""Writes a BPE tokenizer as a tokenizer.json with the same ids, or explains why it cannot."""
