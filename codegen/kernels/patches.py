"""Where a convolution finds the inputs of one output position."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codegen import ir
from codegen.ir import Array, Node
from codegen.kernels.kernel import Context
from targets.cores import Isa


@dataclass(frozen=True, eq=False)
class Patches:
    """A padded input is first staged, a band of rows at a time, so that no inner loop has an edge."""

    input: ir.Tensor
    kernel: tuple[int, int]
    strides: tuple[int, int]
    dilations: tuple[int, int]
    pads: tuple[int, int, int, int]
    rows: int  # of the output
    columns: int
    context: Context
    window: tuple[int, int] = (1, 1)  # each output is the maximum of this many positions, packed side by side

    @classmethod
    def of(cls, node: Node, op: ir.Conv, context: Context, window: tuple[int, int]) -> Patches:
        tensor = node.source.tensor
        if op.upsampling:
            return cls(tensor, (1, 1), (1, 1), (1, 1), (0, 0, 0, 0), tensor.shape[1], 1, context)
        _, rows, columns, _ = node.tensor.shape
        return cls(tensor, op.kernel, op.strides, op.dilations, op.pads, rows, columns, context, window)

    @property
    def channels(self) -> int:
        return self.input.shape[3]

    @property
    def row_positions(self) -> int:
        return self.columns * self.window_size

    @property
    def window_size(self) -> int:
        return self.window[0] * self.window[1]

    @property
    def pitch(self) -> int:
        """Elements from one padded input row to the next."""
        return (self.pads[1] + self.input.shape[2] + self.pads[3]) * self.channels

    @cached_property
    def offsets(self) -> Array:
        """Of each input of a patch, from its first."""
        row, column, channel = np.indices((*self.kernel, self.channels)).reshape(3, -1)
        return np.asarray(row * self.dilations[0] * self.pitch + column * self.dilations[1] * self.channels + channel)

    @property
    def contiguous(self) -> bool:
        return bool(self.offsets[-1] == len(self.offsets) - 1)

    @property
    def staged(self) -> bool:
        needs_alignment = self.context.isa is Isa.V6M and self.channels % 4 == 0 and not self.context.aligned_input
        return any(self.pads) or needs_alignment

    @cached_property
    def in_words(self) -> Array:
        """Which inputs of a patch can be loaded four at a time."""
        if self.context.isa is Isa.V6M:  # it cannot load a word from just any address
            return np.full(len(self.offsets), self.channels % 4 == 0)
        run = int(np.argmax(np.append(np.diff(self.offsets), 0) != 1)) + 1
        return np.arange(len(self.offsets)) % run < run - run % 4

    @cached_property
    def order(self) -> Array:
        """The order in which inputs are packed: those in words, then the others."""
        return np.argsort(~self.in_words, kind="stable")

    def input_rows(self, output_rows: int) -> int:
        return (output_rows * self.window[0] - 1) * self.strides[0] + (self.kernel[0] - 1) * self.dilations[0] + 1

    def staging_bytes(self, output_rows: int) -> int:
        return self.input_rows(output_rows) * self.pitch * self.input.dtype.itemsize if self.staged else 0
