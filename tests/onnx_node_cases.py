"""The onnx package's node tests for our operators, with their non-data inputs bound as constants."""

import warnings
from functools import cache

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

from codegen.importers.onnx import CONVERTERS

DATA_TYPES = (np.float32, np.int8, np.uint8)
ALL_INPUTS_ARE_DATA = ("Add", "Sub", "Mul", "Div", "Sum", "Max", "Min", "Concat")


@cache
def node_cases():
    """By name: the model, its inputs, and its expected outputs."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        collected = collect_testcases()
    cases = {}
    for case in collected:
        nodes, (inputs, outputs) = case.model.graph.node, case.data_sets[0]
        if (
            len(nodes) != 1
            or nodes[0].op_type not in CONVERTERS.keys() - {"Constant", "Shape"}
            or "expanded" in case.name
        ):
            continue
        inputs, outputs = (
            [onnx.numpy_helper.to_array(each) if isinstance(each, onnx.TensorProto) else each for each in side]
            for side in (inputs, outputs)
        )
        count = len(inputs) if nodes[0].op_type in ALL_INPUTS_ARE_DATA else 1
        if not all(getattr(each, "dtype", None) in DATA_TYPES for each in [*inputs[:count], outputs[0]]):
            continue
        model = onnx.ModelProto.FromString(case.model.SerializeToString())
        for value, array in zip(model.graph.input[count:], inputs[count:], strict=True):
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), value.name))
        cases[case.name] = (model, [np.asarray(each) for each in inputs[:count]], outputs)
    return cases
