"""Each of the onnx package's node tests passes as generated C, or is refused by name."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from codegen.importers.onnx import import_onnx
from codegen.ir import CompileError
from codegen.network import compile_network
from targets.cores import Isa
from tests.machines import load
from tests.onnx_node_cases import node_cases

# Only forms that docs/compiler.md leaves out may be refused.
OUT_OF_SCOPE = re.compile(
    "batch_dim|selected_kv|_3d|training|_mask|argmax|cubic|antialias|crop_and_resize|float16|test_pow|test_div_u?int8|empty|zero_size|allowzero|start_out_of_bounds"
)
BATCHES = 6


@pytest.mark.parametrize("batch", range(BATCHES))
@pytest.mark.sampled
def test_node_cases(batch, tmp_path):
    files, accepted = {}, {}
    for name, (model, inputs, outputs) in list(node_cases().items())[batch::BATCHES]:
        try:
            files |= compile_network(import_onnx(model), Isa.PORTABLE, name).files
            accepted[name] = inputs, outputs
        except CompileError as error:
            assert OUT_OF_SCOPE.search(name), error
            assert model.graph.node[0].op_type in str(error) or f"{model.graph.input[0].name!r} is empty" in str(error)
    host = load(files, tmp_path, "host", ())
    for name, (inputs, outputs) in accepted.items():
        buffers = [host.place(bytes(each.nbytes)) for each in outputs]
        host.call(f"{name}_run", *(host.place(each.tobytes()) for each in inputs), *buffers)
        for buffer, expected in zip(buffers, outputs, strict=True):
            got = np.frombuffer(host.read(buffer, expected.nbytes), expected.dtype)
            # The package's tolerance, widened near zero for sums that cancel. We print infinity as the largest float.
            tolerance = {"rtol": 1e-3, "atol": 1e-5} if expected.dtype == np.float32 else {"rtol": 0}
            np.testing.assert_allclose(np.nan_to_num(got), np.nan_to_num(expected).ravel(), err_msg=name, **tolerance)


def test_the_docs_give_the_counts():
    docs = (Path(__file__).parents[2] / "docs" / "compiler.md").read_text()
    if f"onnx {onnx.__version__}" not in docs:
        pytest.skip("the counts are those of the pinned onnx")
    refused = 0
    for model, _, _ in node_cases().values():
        try:
            import_onnx(model)
        except CompileError:
            refused += 1
    assert f"{len(node_cases()) - refused} pass as C and {refused} are refused" in docs
