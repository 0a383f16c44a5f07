"""Reads GGUF tokenizers as llama.cpp interprets them."""
