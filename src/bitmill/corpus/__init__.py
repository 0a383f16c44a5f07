"""Training shards from raw files: `build` writes them, `open` reads and `check` verifies them."""

from bitmill.corpus.building import build
from bitmill.corpus.corpus import Corpus, check, open
from bitmill.corpus.summary import Summary

__all__ = ["Corpus", "Summary", "build", "check", "open"]
