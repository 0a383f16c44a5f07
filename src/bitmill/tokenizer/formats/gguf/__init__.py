"""GGUF, to the meaning that llama.cpp gives it."""
