"""Reads recordings that are stored as arrays: NumPy's, MATLAB's and Edge Impulse's files."""

import json
import math
import re
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from codegen.ir import Array
from modelzoo.data.clock import CLOCK_NAME, Clock, counts_up, measured_clock
from modelzoo.data.table import MOST_SAMPLES, ArrayTable, Table, array_table
from modelzoo.data.text_table import read_bytes
from modelzoo.errors import UserError

RATE_NAME = re.compile(r"(.*\.)?(fs|sr|sampl(e|ing)_?(rate|freq(uency)?))", re.IGNORECASE)


def read_npy(path: Path, name: str, channels: int) -> Table:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise UserError(f"{name} is not a whole .npy file of plain numbers.") from error
    if not isinstance(array, np.ndarray) or array.ndim not in (1, 2) or array.dtype.kind not in "iuf" or not array.size:
        raise UserError(f"{name} must hold real numbers, as rows or as rows by columns.")
    arrays = list(array.reshape(len(array), -1).T)
    # As in TI's format, the first column is time, unless that would leave too few.
    timed = len(arrays) > channels
    columns = list(range(timed, len(arrays)))
    clock = measured_clock(arrays[0].astype(float), "column 1") if timed and counts_up(arrays[0]) else None
    return ArrayTable(name, None, columns, [True] * len(columns), arrays, clock)


def read_mat(path: Path, name: str) -> Table:
    """Each vector is a column, and so is each line along a matrix's longer side."""
    from scipy.io import loadmat, matlab, whosmat

    try:
        if sum(math.prod(shape) for _, shape, _ in whosmat(path)) > MOST_SAMPLES:
            raise UserError(f"{name} has over {MOST_SAMPLES:,} samples. Cut it into shorter files.")
        variables = dict(_numbers(loadmat(path, simplify_cells=True), ""))
    except NotImplementedError as error:
        raise UserError(f"{name} is in MATLAB's format 7.3. Save it with save(..., '-v7').") from error
    except (matlab.MatReadError, ValueError, TypeError, OSError, IndexError, zlib.error) as error:
        raise UserError(f"{name} is not a whole MATLAB file.") from error
    columns: dict[str, Array] = {}
    for variable, array in variables.items():
        variable = "signal" if variable.lower() == path.stem.lower() else variable  # or no two files would agree
        if array.ndim == 1:
            columns[variable] = array
        elif array.ndim == 2:
            lines = array.T if len(array) >= array.shape[1] else array
            columns |= {f"{variable}_{number}": line for number, line in enumerate(lines, 1)}
    if not columns:
        raise UserError(f"{name} holds no vector or matrix of real numbers.")
    rates = [float(each) for key, each in variables.items() if not each.ndim and RATE_NAME.fullmatch(key) and each > 0]
    clocks = (
        measured_clock(each.astype(float), key)
        for key, each in columns.items()
        if CLOCK_NAME.search(key) and counts_up(each)
    )
    return array_table(
        name, list(columns), list(columns.values()), Clock(rates[0], rates[0]) if rates else next(clocks, None)
    )


def _numbers(struct: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Array]]:
    for key, value in struct.items():
        if isinstance(value, dict):
            yield from _numbers(value, f"{prefix}{key}.")
        elif isinstance(value, np.ndarray | int | float) and not key.startswith("__"):
            array = np.asarray(value)
            if array.dtype.kind in "iuf" and array.size:
                yield prefix + key, array


def read_edge_impulse(path: Path, name: str) -> Table:
    try:
        payload = json.loads(read_bytes(path))["payload"]
        names, rate = [str(sensor["name"]) for sensor in payload["sensors"]], 1000 / payload["interval_ms"]
        rows = np.array(payload["values"], np.float64).reshape(len(payload["values"]), len(names))
    except (ValueError, TypeError, KeyError, ZeroDivisionError, RecursionError) as error:
        raise UserError(
            f"{name} is not a whole Edge Impulse sample: it needs a payload with interval_ms, sensors and values."
        ) from error
    return array_table(name, names, list(rows.T), Clock(rate, rate))
