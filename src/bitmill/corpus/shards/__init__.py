"""The formats of shards."""

from bitmill.corpus.manifest import Format
from bitmill.corpus.shards.base import ShardFormat
from bitmill.corpus.shards.llmc import LLMC
from bitmill.corpus.shards.megatron import MEGATRON
from bitmill.corpus.shards.parquet import PARQUET

FORMATS: dict[Format, ShardFormat] = {"megatron": MEGATRON, "llmc": LLMC, "parquet": PARQUET}
SUFFIXES = {suffix for each in FORMATS.values() for suffix in each.suffixes}
