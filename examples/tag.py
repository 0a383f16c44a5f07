"""Turn labels of words, or of spans of characters, into labels of tokens."""

import numpy as np

import bitmill

IGNORED = -100  # the label that PyTorch's losses skip
NAMES = {0: "O", 1: "PERSON", 2: "PLACE", IGNORED: "-"}

tok = bitmill.load("google-bert/bert-base-uncased")

# Each word's first token gets the word's label.
words, labels = ["Dvořák", "left", "Nelahozeves", "early"], np.array([1, 0, 2, 0])
inputs = tok.prepare(words, is_split_into_words=True, return_word_ids=True)
word_ids = inputs["word_ids"][0]
is_first = (word_ids >= 0) & (np.diff(word_ids, prepend=-1) != 0)
by_word = np.where(is_first, labels[word_ids], IGNORED)

# Each token within a span gets the span's label.
encoding = tok.encode_with_offsets(" ".join(words))
by_span = np.where(encoding.special_tokens_mask, IGNORED, 0)
for begin, end, label in [(0, 6, 1), (12, 23, 2)]:
    by_span[(encoding.offsets[:, 0] < end) & (encoding.offsets[:, 1] > begin)] = label

for token, first, second in zip(encoding.tokens, by_word, by_span, strict=True):
    print(f"{token:10} {NAMES[first]:7} {NAMES[second]}")
