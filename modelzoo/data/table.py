"""One file's columns, whatever its format."""

from dataclasses import dataclass

import numpy as np

from codegen.ir import Array
from modelzoo.data.clock import Clock
from modelzoo.errors import UserError

MOST_SAMPLES = 1 << 28  # in a file, over all channels, before and after resampling


@dataclass(frozen=True, eq=False)
class Table:
    """A text file's columns with "time" in their name are left out."""

    file: str
    names: list[str] | None
    columns: list[int]  # where each stands in the file
    numeric: list[bool]

    def values(self, chosen: list[int]) -> Array:
        """(rows, len(chosen)), all finite."""
        raise NotImplementedError

    def texts(self, column: int) -> list[str]:
        return [f"{value:.15g}" for value in self.values([column])[:, 0]]

    def clock(self, rows: Array | slice) -> Clock | None:
        """What the file says of the rate of these rows."""
        raise NotImplementedError

    def describe(self, column: int) -> str:
        return self.names[column] if self.names else f"column {self.columns[column] + 1}"


@dataclass(frozen=True, eq=False)
class ArrayTable(Table):
    arrays: list[Array]  # one for each of the file's columns
    timing: Clock | None

    def values(self, chosen: list[int]) -> Array:
        arrays = [self.arrays[self.columns[index]] for index in chosen]
        if len(set(map(len, arrays))) > 1:
            raise UserError(
                f"{self.file}: {', '.join(map(self.describe, chosen))} differ in length. List the channels in "
                "data_processing_feature_extraction.variables."
            )
        values = np.stack(arrays, axis=1, dtype=np.float64)
        if not (finite := np.isfinite(values)).all():
            row, column = np.argwhere(~finite)[0]
            raise UserError(f"{self.file}, row {row + 1}: {self.describe(chosen[column])} is not a finite number.")
        return values

    def clock(self, rows: Array | slice) -> Clock | None:
        return self.timing


def array_table(file: str, names: list[str] | None, arrays: list[Array], timing: Clock | None) -> Table:
    return ArrayTable(file, names, list(range(len(arrays))), [True] * len(arrays), arrays, timing)
