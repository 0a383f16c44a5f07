"""The formats of shards."""

from bitmill.corpus.manifest import FIRST_VERSION, Format, Options
from bitmill.corpus.shards.base import ShardFormat
from bitmill.corpus.shards.llmc import LLMC
from bitmill.corpus.shards.megatron import MEGATRON
from bitmill.corpus.shards.parquet import FIRST_PARQUET, PARQUET

FORMATS: dict[Format, ShardFormat] = {"megatron": MEGATRON, "llmc": LLMC, "parquet": PARQUET}
SUFFIXES = {suffix for each in FORMATS.values() for suffix in each.suffixes}


def format_of(version: int, options: Options) -> ShardFormat:
    """The format that reads and writes the shards of a corpus with this version of manifest."""
    if (version, options.format) == (FIRST_VERSION, "parquet"):
        return FIRST_PARQUET
    return FORMATS[options.format]
