"""Sample inputs for `compile --calibrate`."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from codegen.ir import Array, Node
from modelzoo.data.formats import read_table
from modelzoo.errors import UserError, some_of

MOST_SAMPLES = 500  # more are thinned evenly
MAX_UNPACKED_BYTES = 4 << 30
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def read_calibration(path: Path, inputs: Sequence[Node]) -> list[list[Array]]:
    """Each sample is a list of one array for each input."""
    files = [path]
    if path.is_dir():
        files = sorted(
            each
            for each in path.iterdir()
            if each.suffix.lower() in (".npy", ".npz", *TABLE_SUFFIXES) and each.name[0] != "."
        )
    samples = [sample for each in files for sample in _samples(each, inputs)]
    if not samples:
        raise UserError(f"{path} holds no samples. Give a .npy, .npz or CSV file, or a folder of them.")
    return [
        [np.asarray(values, np.float32) for values in sample] for sample in samples[:: -(-len(samples) // MOST_SAMPLES)]
    ]


def _samples(path: Path, inputs: Sequence[Node]) -> list[tuple[Array, ...]]:
    arrays = _arrays(path, inputs)
    stacks = []
    for node, array in zip(inputs, arrays, strict=True):
        shape = node.tensor.shape
        long_axes, given = ([length for length in each if length != 1] for each in (shape, array.shape))
        # A sample has the input's shape, give or take axes of length 1, or is one flat row.
        if array.dtype.kind not in "iuf" or not any(
            form in (given, given[1:]) for form in (long_axes, [node.tensor.size])
        ):
            raise UserError(
                f"{path} holds {array.dtype}{list(array.shape)}, but the input {node.origin} takes "
                f"samples of {list(shape)}. "
                "Stack them along a first axis."
            )
        if not np.isfinite(array).all():
            raise UserError(f"{path} holds a value that is not a finite number.")
        stacks.append(array.reshape(-1, *shape))
    if len(set(map(len, stacks))) > 1:
        raise UserError(f"the arrays in {path} hold different numbers of samples.")
    return list(zip(*stacks, strict=True))


def _arrays(path: Path, inputs: Sequence[Node]) -> list[Array]:
    names, suffix = [node.origin for node in inputs], path.suffix.lower()
    if len(inputs) > 1 and suffix != ".npz":
        raise UserError(
            f"the model has several inputs, so {path} must be a .npz with an array for each: {', '.join(names)}."
        )
    if suffix in TABLE_SUFFIXES:
        table = read_table(path, str(path), inputs[0].tensor.size, None)
        return [table.values([column for column, numeric in enumerate(table.numeric) if numeric])]
    try:
        stored = np.load(path, allow_pickle=False, mmap_mode="r")
        if isinstance(stored, np.ndarray):
            return [stored]
        with stored:
            if sum(member.file_size for member in stored.zip.infolist()) > MAX_UNPACKED_BYTES:
                raise UserError(
                    f"{path} unpacks to over {MAX_UNPACKED_BYTES >> 30} GB. A few hundred samples are enough."
                )
            keys = list(stored) if len(stored) == len(inputs) == 1 else names
            if missing := [key for key in keys if key not in stored]:
                raise UserError(
                    f"{path} has no array named {missing[0]!r}, as the input is. It has {some_of(stored, 8)}."
                )
            return [stored[key] for key in keys]
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is not a whole .npy or .npz file of plain numbers.") from error
