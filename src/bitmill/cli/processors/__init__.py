"""What `count`, `encode`, `compare` and `verify` do with documents.

These modules need NumPy and the tokenizer, so a command imports its own only when it runs.
"""
