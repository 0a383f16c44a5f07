"""Trains a vocabulary: `counting` counts a corpus's words, and `merging` learns from them."""
