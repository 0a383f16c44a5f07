"""Training shards from raw files: `build` writes them, `open` reads and `check` verifies them."""

from bitmill.corpus.building import Summary, build
from bitmill.corpus.corpus import Corpus, check, open

__all__ = ["Corpus", "Summary", "build", "check", "open"]
