"""NumPy stands in for the host function, so that nothing is compiled."""

import numpy as np
import pytest

from reducelab.check.function_check import FunctionCheck
from reducelab.check.function_roles import Argument, Called, roles
from reducelab.formula.dtypes import DTYPES

F32, I32 = DTYPES["f32"], DTYPES["i32"]


class Function:
    name, result = "solve", None

    def __init__(self, compute, inputs=("a",), sizes=("n",)):
        self.compute, self.given = compute, (*inputs, *sizes)
        self.arguments = [
            Argument("out", F32, True, False),
            *(Argument(name, F32, True, True) for name in inputs),
            *(Argument(name, I32, False, False) for name in sizes),
        ]

    def call(self, values, outputs):
        given = (
            values[name].reshape(-1) if values[name].ndim else values[name] for name in self.given
        )
        answer = np.ravel(self.compute(*given))
        values["out"][: answer.size] = answer
        return Called({"out": values["out"]}, [], (7,))


def checked(function, op=None):
    check = FunctionCheck(function, op, (1, 33, 1_031, 4_099))
    check.run()
    return check


def softmax(a, n):
    powers = np.exp(a.astype(float) - a.max())
    return powers / powers.sum()


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        (Function(lambda a, n: a.sum()), "sum(a)"),
        (Function(lambda a, n: a.argmin()), "argmin(a)"),
        (Function(softmax), "exp(a - max(a))"),
        (Function(lambda a, b, n: a @ b, "ab"), "sum(a * b)"),
        (Function(lambda a, m, n: a.reshape(m, n).max(0), sizes="mn"), "axis=0"),
        (Function(lambda a, b, m, n: a.reshape(m, n) @ b[:n], "ab", "mn"), "b[cols]"),
        (Function(lambda a, n: np.cos(a)), "not checked"),
    ],
)
def test_a_right_function_passes_as_what_it_computes(function, formula):
    check = checked(function)
    assert not check.findings
    assert formula in check.notes[-1]


@pytest.mark.parametrize(
    "compute",
    [
        lambda a, n: a[:1024].sum(),
        lambda a, n: a[1:].sum(),
        lambda a, n: a[::2].sum(),
        lambda a, n: a.max(initial=0),
    ],
)
def test_a_guess_excuses_no_fault(compute):
    (finding,) = checked(Function(compute)).findings
    assert (finding.kind, finding.lines) == ("wrong-result", (7,))


def test_the_launch_line_settles_the_op():
    assert checked(Function(lambda a, n: a.max()), "min").findings


def test_a_function_that_returns_its_answer_needs_no_const_to_mark_its_inputs():
    function = Function(None, "ab")
    function.result = F32
    function.arguments = [each._replace(const=False) for each in function.arguments[1:]]
    assert roles(function).inputs == ["a", "b"]
