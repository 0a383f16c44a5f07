"""Compiles WordPiece, WordLevel and longest match (greedy/greedy.cpp)."""

import numpy as np

from bitmill.image.tables import Image, Tables
from bitmill.tokenizer.compiler.cuts import NO_CUTS, Scope, cut_tables, model_cuts
from bitmill.tokenizer.compiler.fold import encoded_fold
from bitmill.tokenizer.compiler.model import CompiledModel, Family, id_or_none, longest_entry
from bitmill.tokenizer.compiler.tables import text_array
from bitmill.tokenizer.compiler.trie import entry_trie
from bitmill.tokenizer.spec import LongestMatch, WordLevel, WordPiece
from bitmill.tokenizer.vocabulary import Vocabulary

_UNLIMITED = 2**62


def compile_word_piece(model: WordPiece, image: Image) -> CompiledModel:
    longest_entry(model.vocabulary)
    limit = _UNLIMITED if model.max_characters is None else min(model.max_characters, _UNLIMITED)
    tables: Tables = {
        **_common(Family.WORD_PIECE, model, image),
        "word_prefix": text_array(model.word_prefix),
        "part_prefix": text_array(model.part_prefix),
        "max_characters": limit,
    }
    first, later = model.word_prefix, model.part_prefix or "\0"
    words = (token for token in model.vocabulary.tokens() if token.startswith(first))
    seeds = Vocabulary.of_texts([w.removeprefix(first) for w in words if not w.startswith(later)])
    return CompiledModel("WordPiece", tables, encoded_fold(seeds, seeds.ids, tables), NO_CUTS)


def compile_word_level(model: WordLevel, image: Image) -> CompiledModel:
    tables = _common(Family.WORD_LEVEL, model, image)
    fold = encoded_fold(model.vocabulary, np.argsort(model.vocabulary.ids), tables)
    return CompiledModel("WordLevel", tables, fold, NO_CUTS)


def compile_longest_match(model: LongestMatch, image: Image) -> CompiledModel:
    vocabulary = model.vocabulary
    longest = longest_entry(vocabulary)
    tables: Tables = {**_common(Family.LONGEST_MATCH, model, image), "longest_entry": longest}
    return CompiledModel(
        "longest match (RWKV)",
        tables,
        encoded_fold(vocabulary, np.argsort(vocabulary.ids), tables),
        cut_tables(vocabulary, Scope.EVERYWHERE),
        model_cuts(vocabulary),
    )


def _common(family: Family, model: WordPiece | WordLevel | LongestMatch, image: Image) -> Tables:
    vocabulary = model.vocabulary
    return {
        "family": family,
        "entries": entry_trie(vocabulary, np.arange(len(vocabulary)), vocabulary.ids, image),
        "unknown_id": id_or_none(model.unknown_id),
    }
