"""Learning a vocabulary: counting finds the words, and merging learns from them."""
