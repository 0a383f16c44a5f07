"""Writes a BPE tokenizer as a tokenizer.json that gives the same ids, or says why none would."""
