"""Reads Treelite's models, to predict as its GTIL does from input of the model's own precision."""

import pickle
import subprocess
import sys
from typing import Any

import numpy as np

from bitmill.errors import BitmillError, FormatError, UnsupportedError
from bitmill.extras import need
from bitmill.forest import drift
from bitmill.forest.formats.trees import Array, Tree, damage_to, even_rounds, join, just_below
from bitmill.forest.spec import Average, Features, Link, Output, Spec, check_counts
from bitmill.runtime import limit_memory

_LEAF, _NUMERIC, _CATEGORICAL = 0, 1, 2
_EQUAL, _BELOW, _AT_MOST, _ABOVE, _AT_LEAST = 1, 2, 3, 4, 5

_LINKS = {
    "identity": Link.IDENTITY,
    "identity_multiclass": Link.IDENTITY,
    "sigmoid": Link.SIGMOID,
    "multiclass_ova": Link.SIGMOID,
    "softmax": Link.SOFTMAX,
    "exponential": Link.EXP,
    "logarithm_one_plus_exp": Link.SOFTPLUS,
    "signed_square": Link.SIGNED_SQUARE,
    "hinge": Link.STEP,
}

_CHILD = "import sys; sys.path[:] = sys.argv[1:]; from {0} import _serve; _serve()"
_SECONDS, _BYTES_A_SECOND = 20, 10**6


def read_checkpoint(data: bytes) -> Spec:
    """Read a checkpoint in a child process, since Treelite can crash or hang on a damaged one."""
    need("treelite", "treelite")
    command = [sys.executable, "-c", _CHILD.format(__name__), *sys.path]
    timeout = _SECONDS + len(data) / _BYTES_A_SECOND
    try:
        done = subprocess.run(command, input=data, capture_output=True, timeout=timeout, check=True)
    except subprocess.SubprocessError:
        raise FormatError("the checkpoint is damaged: Treelite crashes or hangs on it") from None
    found: Spec | BitmillError = pickle.loads(done.stdout)
    if isinstance(found, BitmillError):
        raise found
    return found


def _serve() -> None:
    import treelite

    data = sys.stdin.buffer.read()
    limit_memory(2**32 + 64 * len(data))
    found: Spec | BitmillError
    try:
        with damage_to("the checkpoint"):
            found = read_object(treelite.Model.deserialize_bytes(data))
    except treelite.TreeliteError as error:
        found = FormatError(f"Treelite cannot read it: {str(error).splitlines()[0]}")
    except BitmillError as error:
        found = error
    pickle.dump(found, sys.stdout.buffer)


def read_object(model: Any) -> Spec:
    if not hasattr(model, "get_header_accessor"):
        raise UnsupportedError("only a Model of Treelite 4.1 or later is supported")
    header = model.get_header_accessor().get_field
    if (link := _LINKS.get(header("postprocessor"))) is None:
        raise UnsupportedError(f"the postprocessor {header('postprocessor')!r} is not supported")
    targets, classes = len(header("num_class")), int(header("num_class").max())
    if targets > 1 and classes > 1:
        raise UnsupportedError("several targets with several classes are not supported")
    check_counts(model.num_feature, targets * classes)

    precision = np.dtype(model.output_type).type
    width = int(header("leaf_vector_shape").prod())
    outputs = np.maximum(header("target_id" if targets > 1 else "class_id"), 0)
    averages = bool(header("average_tree_output")[0])
    if averages and width == 1 and np.ptp(np.bincount(outputs, minlength=targets * classes)):
        raise UnsupportedError("averages over unequal numbers of trees are not supported")
    trees = (
        _tree(model.get_tree_accessor(number).get_field, width)._replace(output=output)
        for number, output in enumerate(outputs.tolist())
    )
    return Spec(
        "Treelite",
        Features(model.num_feature, rounds_to_float=model.input_type == "float32"),
        join(trees, precision, width),
        Output(
            np.zeros(targets * classes, precision),
            even_rounds(len(outputs), _period(outputs)),
            link,
            float(header("sigmoid_alpha")[0]),
            average=Average.ALWAYS if averages else Average.NEVER,
            offset=header("base_scores").astype(np.float64),
        ),
        _doubts(model),
    )


def _doubts(model: Any) -> tuple[str, ...]:
    """Treelite skips the optional fields that newer releases may add, and only counts them."""
    header = model.get_header_accessor().get_field
    stored: drift.Release = (int(header("major_ver")[0]), int(header("minor_ver")[0]))
    release = max(stored, drift.imported_release("treelite"))
    unknown = ["num_opt_field_per_model"] if header("num_opt_field_per_model")[0] else []
    for number in range(model.num_tree):
        field = model.get_tree_accessor(number).get_field
        unknown += (n for n in ("num_opt_field_per_tree", "num_opt_field_per_node") if field(n)[0])
    return drift.of_release("Treelite", release) + drift.of_fields(unknown)


def _period(outputs: Array) -> int:
    """Return the length of the shortest cycle in the trees' outputs.

    Treelite does not record iterations, so each cycle is taken to be one.
    """
    count = len(outputs)
    cycles = (
        n for n in range(1, count + 1) if count % n == 0 and (outputs[n:] == outputs[:-n]).all()
    )
    return next(cycles, 1)


def _tree(field: Any, width: int) -> Tree:
    """Read one tree. Its arrays are views into the model, which `join` later copies."""
    kinds, comparisons = field("node_type"), field("cmp")
    is_leaf, is_categorical = kinds == _LEAF, kinds == _CATEGORICAL
    if ((kinds == _NUMERIC) & (comparisons == _EQUAL)).any():
        raise UnsupportedError("splits that test for equality are not supported")

    def gathered(name: str, nodes: Array) -> tuple[Array, Array]:
        items = field(name)
        spans = zip(field(f"{name}_begin")[nodes], field(f"{name}_end")[nodes], strict=True)
        parts = [items[begin:end] for begin, end in spans]
        return np.array(list(map(len, parts)), np.int64), np.concatenate([items[:0], *parts])

    has_vectors = width > 1 or len(field("leaf_vector"))
    set_sizes, members = gathered("category_list", is_categorical)
    is_strict = np.isin(comparisons, [_BELOW, _AT_LEAST])
    return Tree(
        is_leaf,
        field("split_index"),
        np.where(is_strict, just_below(field("threshold")), field("threshold")),
        field("cleft"),
        field("cright"),
        gathered("leaf_vector", is_leaf)[1] if has_vectors else field("leaf_value")[is_leaf],
        missing_left=field("default_left") != 0,
        is_categorical=is_categorical,
        set_sizes=set_sizes,
        members=members,
        is_mirrored=np.where(
            is_categorical, field("category_list_right_child") != 0, comparisons >= _ABOVE
        ),
    )
