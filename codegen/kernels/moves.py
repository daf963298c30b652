"""Kernels that move values and multiply nothing."""

from typing import Any

import numpy as np

from codegen import ir
from codegen.ir import Node
from codegen.kernels.kernel import Context, Kernel, Routine
from targets.cores import Isa


def copy_routine(dtype: np.dtype[Any], isa: Isa) -> Routine:
    return Routine(f"copy_{dtype}", "kernels/copy.c.j2", {"dtype": dtype, "isa": isa})


def fill_routine(dtype: np.dtype[Any], isa: Isa) -> Routine:
    return Routine(f"fill_{dtype}", "kernels/fill.c.j2", {"dtype": dtype, "isa": isa})


def lower_copy(node: Node, op: ir.Copy, context: Context) -> Kernel:
    source, target = node.source.tensor, node.tensor
    loops = [(target.shape[axis], source.strides[axis]) for axis in target.order if target.shape[axis] > 1]
    if source.strides == target.strides:
        return Kernel("kernels/relayout.c.j2", {"loops": []}, calls={"copy": copy_routine(target.dtype, context.isa)})
    return Kernel("kernels/relayout.c.j2", {"loops": loops})
