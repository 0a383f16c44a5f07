"""Copies, pickles and subclasses of accelerated tokenizers."""

import copy
import gc
import pickle
import weakref

import pytest
import transformers
from support.transformers import WORDS, small

from bitmill.compat.transformers import accelerate, compiled_tokenizer

TEXT = " ".join([*WORDS, "<new>"]) * 4


def repickled(value):
    return pickle.loads(pickle.dumps(value))


def with_label(tokenizer):
    """Swap the class of a copy for one that pickles as this call, as vLLM does."""

    class Labelled(type(tokenizer)):
        label = "kept"

        def __reduce__(self):
            return with_label, (tokenizer,)

    labelled = copy.copy(tokenizer)
    labelled.__class__ = Labelled
    return labelled


class Named(type(accelerate(small()))):
    label = "kept"


def named(tokenizer):
    tokenizer.__class__ = Named
    return tokenizer


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, accelerate, repickled])
@pytest.mark.parametrize(
    "make",
    [
        accelerate,
        lambda t: named(accelerate(t)),
        lambda t: with_label(accelerate(t)),
        lambda t: with_label(with_label(accelerate(t))),
        lambda t: accelerate(with_label(t)),
    ],
    ids=["plain", "subclass", "swapped", "swapped twice", "swapped before"],
)
def test_copies_keep_their_class_and_share_the_tables(make, duplicate):
    original = small()
    fast = make(original)
    duplicated = duplicate(duplicate(fast))
    assert isinstance(duplicated, transformers.PreTrainedTokenizerFast)
    assert getattr(duplicated, "label", None) == getattr(fast, "label", None)
    assert compiled_tokenizer(duplicated) is compiled_tokenizer(fast) is not None
    assert duplicated.encode(TEXT) == (ids := original.encode(TEXT))
    assert duplicated.decode(ids) == original.decode(ids)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, accelerate, repickled])
@pytest.mark.parametrize("changes_the_copy", [False, True])
def test_changes_do_not_leak(duplicate, changes_the_copy):
    def facts(tokenizer):
        ids = tokenizer([TEXT, "a"], padding=True)["input_ids"]
        return ids, tokenizer.batch_decode(ids, skip_special_tokens=True)

    original, first = small(), accelerate(small())
    before, second = facts(first), duplicate(first)
    changed, kept = (second, first) if changes_the_copy else (first, second)
    for each in (original, changed):
        each.add_tokens(["<new>"], special_tokens=True)
        each.padding_side = "left"
    assert facts(changed) == facts(original) != before
    assert facts(kept) == before


def test_a_shallow_copy_shares_changes():
    original, fast = small(), accelerate(small())
    for each in (original, fast):
        copy.copy(each).add_tokens(["<new>"])
    assert fast.encode(TEXT) == original.encode(TEXT) != small().encode(TEXT)


def test_the_watcher_keeps_the_name_that_old_pickles_have():
    watcher = pickle.loads(b"cbitmill.compat._backend\nWatcher\n)R.")
    assert type(watcher) is type(accelerate(small())._watcher)


def test_a_dropped_tokenizer_is_freed():
    fast = accelerate(small())
    fast.backend_tokenizer.witness = witness = {"any object that can be weakly referenced"}
    alive = weakref.ref(witness)
    del fast, witness
    gc.collect()
    assert alive() is None


def test_only_what_bitmill_runs_is_compiled():
    assert compiled_tokenizer(small()) is None
    fast = accelerate(small())
    assert compiled_tokenizer(fast).encode(TEXT) == fast.encode(TEXT)
    fast.backend_tokenizer.model.dropout = 0.5
    assert compiled_tokenizer(fast) is None
