"""Writes a tokenizer in another format with the same ids, or explains why it cannot."""
