from fractions import Fraction

import numpy as np

from codegen.ir import Rounding
from codegen.render import c_comment, c_float
from codegen.rounding import make_requant, requantize


def test_the_onnx_rule_is_exact_arithmetic_with_ties_to_even():
    sums = np.arange(-3000, 3000)
    for scale in np.float32([0.25, 0.375, 0.0123, 1.7]):
        got = requantize(sums[:, None], make_requant([scale], Rounding.ONNX, 5))[:, 0]
        assert got.tolist() == [round(int(each) * Fraction(float(scale))) + 5 for each in sums]


def test_the_tflite_rule_rounds_twice():
    # 5 / 4 is first 2.5, rounded up to 3, and then 1.5, rounded away to 2. -5 / 4 is first -2, and then -1.
    got = requantize(np.array([[5], [-5], [-6], [6]]), make_requant([0.25], Rounding.TFLITE, 0))
    assert got.ravel().tolist() == [2, -1, -2, 2]


def test_floats_are_printed_to_read_back_exactly():
    values = np.random.default_rng(0).integers(0, 0x7F000000, 500).astype(np.int32).view(np.float32)
    assert [np.float32(c_float(value)[:-1]) for value in values] == list(values)


def test_text_cannot_leave_a_comment():
    assert c_comment("a*/ #include <x>\n??/ \\") == "a__ _include <x>____ _"
