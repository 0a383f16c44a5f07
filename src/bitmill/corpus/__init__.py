"""From raw files to a training loop: `build` writes shards, and `open` reads them."""

from bitmill.corpus.building import build
from bitmill.corpus.corpus import Corpus, check, open
from bitmill.corpus.mixing import mix
from bitmill.corpus.sidecars import Source
from bitmill.corpus.summary import Summary
from bitmill.corpus.windows import Windows

__all__ = ["Corpus", "Source", "Summary", "Windows", "build", "check", "mix", "open"]
