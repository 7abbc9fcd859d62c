"""Tries a host function, such as `solve(input, output, N)`, on the formulas' awkward inputs.

It makes its own launches, so only its arguments are ours to choose. Their meaning comes from
their types and names, and what it computes from its launch line or from its answers.
"""

import math
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from reducelab.check.function_roles import LIKELY, Called, Function, roles
from reducelab.check.probes import MILESTONES
from reducelab.errors import ReducelabError
from reducelab.findings import Finding
from reducelab.formula.answers import judge_formula
from reducelab.formula.binding import bind
from reducelab.formula.dtypes import Array
from reducelab.formula.evaluation import expect
from reducelab.formula.input_shapes import USUAL_SCALARS
from reducelab.formula.parser import parse_formula
from reducelab.formula.reference import Expected
from reducelab.formula.samples import NOT_FINITE, STYLES, Style, sample
from reducelab.formula.tree import Tree, lengths

# The last two need a third pass, where a block takes 1,024 or 2,048 elements.
SIZES = (1, 2, 3, 31, 33, 64, 255, 257, 1_000, 1_024, *MILESTONES, 1_100_003, 4_200_007)
MATRICES = ((1, 1), (3, 33), (37, 7), (5, MILESTONES[0]), (259, 3), (67, 131), (2, 52_000))
MOST_SECONDS_A_CALL = 10
USUAL_BLOCK = 256
ROOM = 4_096
"""Elements in an output whose length is not known. It may be meant for partial results."""


@dataclass
class FunctionCheck:
    function: Function
    op: str | None = None
    """What the launch line says that it computes."""
    sizes: Sequence[int] = SIZES
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._dtypes, self._arrays, self._inputs, self._outputs, self._sizes = roles(self.function)
        self._tree: Tree | None = None
        self._stopped = False
        self._calls = self._largest = 0

    def run(self) -> None:
        if not self._sizes:
            raise ReducelabError(
                f"{self.function.name} takes no size, so its arrays cannot be made; "
                "add a main that calls it"
            )
        self._recognise()
        cost = 0.0
        for shape, style in self._probes():
            if self._stopped or cost * math.prod(shape) > MOST_SECONDS_A_CALL:
                break
            started = time.process_time()
            self._try(shape, style)
            cost = (time.process_time() - started) / max(math.prod(shape), MILESTONES[1])
        self._refuse_to_guess()
        self._explain()

    def _probes(self) -> Iterator[tuple[tuple[int, ...], Style]]:
        styles = [each for each in STYLES[1:] if each not in (*NOT_FINITE, "masked")]
        shapes: list[tuple[int, ...]]
        if len(self._sizes) == 1:
            most = self._dtypes[self._sizes[0]].largest_whole
            shapes = [(n,) for n in self.sizes if n <= most]
        elif len(self._sizes) == 2:
            shapes = list(MATRICES)
        else:
            shapes = [(n,) * len(self._sizes) for n in (1, 3, 33)]
        for shape in shapes:
            yield shape, "plain"
            if self._tree and shape in ((MILESTONES[0],), (5, MILESTONES[0])):
                yield from ((shape, style) for style in styles)

    def _recognise(self) -> None:
        """The first likely formula that gives its answer at any of a few easy sizes."""
        texts = LIKELY.get((len(self._inputs), len(self._sizes)), ())
        if self.op and len(self._inputs) == 1 and len(self._sizes) == 1:
            self._tree = self._bind(f"{self.op}(x)")
            return
        if len(self._outputs) > 1 or not (self._outputs or self.function.result):
            return
        trees, near = list(map(self._bind, texts)), None
        for n in (5, 32, 256, 1_024) * bool(trees):
            shape = (n,) if len(self._sizes) == 1 else (4, n)
            arrays = self._plain_arrays(shape)
            called = self._call(arrays, shape, math.prod(shape))
            for tree in trees if called.answers else ():
                given = self._as_inputs(tree, arrays, shape)
                expected = expect(tree, given)
                answer = self._answer(called, expected[0])
                if not judge_formula(tree, [answer], expected, n):
                    self._tree = tree
                    return
                ratios = answer.astype(float) / expected[0].values
                # A sum that loses some of its elements at every size is still a sum.
                if n > 32 and tree.text.startswith("sum") and (abs(ratios - 1.3) < 0.9).all():
                    near = near or tree
            if called.answers is None:
                break
        self._tree = near

    def _try(self, shape: tuple[int, ...], style: Style) -> None:
        tree, n = self._tree, math.prod(shape)
        if not tree:
            self._call(self._plain_arrays(shape), shape, n)
            return
        made = sample(tree, dict(zip(tree.size_names, shape, strict=True)), style, n)
        if not made:
            return
        arrays = {name: made.arrays[own] for name, own in zip(self._inputs, "xy", strict=False)}
        (expected,) = made.expected
        called = self._call(arrays, shape, expected.values.size)
        if self._stopped:
            return
        wrong = judge_formula(tree, [self._answer(called, expected)], made.expected, n)
        if wrong and not self._left_partials(called, tree, expected):
            data = "" if style == "plain" else f" and data of the kind '{style}'"
            message = f"with {self._spell(shape)}{data}, {wrong.message}"
            fix = "Check each launch's grid and length at this size. " + wrong.fix
            self.findings.append(replace(wrong, message=message, lines=called.lines, fix=fix))
            self._stopped = True

    def _left_partials(self, called: Called, tree: Tree, expected: Expected) -> bool:
        """Whether it leaves a sum for each block, for its caller to add up."""
        if not called.answers or not self._outputs or not tree.text.startswith("sum"):
            return False
        slots = called.answers[self._outputs[0]]
        if expected.values.size > 1 or self.function.name in ("solve", "solution"):
            return False
        total = np.array([slots.sum(dtype=expected.values.dtype)])
        return not judge_formula(tree, [total], [expected], slots.size)

    def _call(self, arrays: Mapping[str, Array], shape: tuple[int, ...], results: int) -> Called:
        n = math.prod(shape)
        values = {}
        for name, dtype in self._dtypes.items():
            if name in self._arrays:
                room = results if results > 1 and self._tree else max(results, ROOM, n // 32)
                values[name] = arrays[name] if name in arrays else np.zeros(room, dtype.numpy)
            elif name in self._sizes:
                values[name] = np.asarray(shape[self._sizes.index(name)], dtype.numpy)
            else:
                usual = USUAL_SCALARS.get(name, 1) if dtype.floating else USUAL_BLOCK
                values[name] = np.asarray(usual).astype(dtype.numpy)
        called = self.function.call(values, self._outputs)
        self._calls, self._largest = self._calls + 1, max(self._largest, n)
        for each in called.findings:
            self.findings.append(
                replace(each, message=f"with {self._spell(shape)}, {each.message}", n=n)
            )
        self._stopped |= bool(self.findings) or called.answers is None
        return called

    def _plain_arrays(self, shape: tuple[int, ...]) -> dict[str, Array]:
        """Mostly positive and far from 1, so that no two likely formulas come close."""
        random, n = np.random.default_rng(0), math.prod(shape)
        values = random.integers(8, 16, (len(self._inputs), n))
        values[:, 1:2], values[:, 3:4] = -3, 17
        dtypes = [self._dtypes[name] for name in self._inputs]
        return {
            name: (row if dtype.signed else abs(row)).astype(dtype.numpy)
            for name, dtype, row in zip(self._inputs, dtypes, values, strict=True)
        }

    def _bind(self, text: str) -> Tree:
        dtypes = {own: self._dtypes[name] for name, own in zip(self._inputs, "xy", strict=False)}
        stored = self._dtypes[self._outputs[0]] if self._outputs else self.function.result
        tree = bind(parse_formula(text), dtypes["x"], dtypes=dtypes)
        (output,) = tree.outputs
        name = self._outputs[0] if self._outputs else None
        return replace(tree, outputs=(replace(output, name=name, dtype=stored or output.dtype),))

    def _as_inputs(
        self, tree: Tree, arrays: Mapping[str, Array], shape: tuple[int, ...]
    ) -> dict[str, Array]:
        sizes, given = dict(zip(tree.size_names, shape, strict=True)), {}
        for each in tree.inputs:
            own = lengths(each.shape, sizes)
            given[each.name] = arrays[self._inputs["xy".index(each.name)]][
                : math.prod(own)
            ].reshape(own)
        return given

    def _answer(self, called: Called, expected: Expected) -> Array:
        assert called.answers
        flat = called.answers[self._outputs[0] if self._outputs else self.function.name]
        return np.resize(flat, expected.values.size)

    def _spell(self, shape: tuple[int, ...]) -> str:
        return ", ".join(f"{name} = {n:,}" for name, n in zip(self._sizes, shape, strict=True))

    def _refuse_to_guess(self) -> None:
        """With no formula, the arrays' lengths were a guess, and overrunning one proves nothing."""
        for each in () if self._tree else self.findings:
            array = each.details.get("variable")
            if each.kind == "out-of-bounds" and array in self._arrays:
                raise ReducelabError(
                    f"cannot tell what {self.function.name} computes, and it overruns the length "
                    f"that was guessed for {array}; add a main, or `// reducelab: op=...`"
                )

    def _explain(self) -> None:
        name = self.function.name
        self.notes.append(f"Calls of {name}: {self._calls}, on up to {self._largest:,} elements.")
        if zeroed := [each for each in self._outputs if each not in self._inputs]:
            self.notes.append(f"Assumed that its caller sets {' and '.join(zeroed)} to zeros.")
        if self._tree:
            names = dict(zip("xy", self._inputs, strict=False))
            formula = re.sub(r"\b[xy]\b", lambda found: names[found[0]], self._tree.text)
            self.notes.append(f"Its answers were compared with {formula}.")
        else:
            self.notes.append(
                "Its answers were not checked, as they fit no formula that was tried."
            )
