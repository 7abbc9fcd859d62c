"""Arithmetic read from a host program, which can be worked out or written down but is never run."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Union

Number = int | float
Term = Union[Number, "Variable", "Operation", None]
"""None stands for a value that cannot be known."""

_LONGEST_FORMULA = 300


@dataclass(frozen=True, eq=False)
class Variable:
    """One assignment to a name. It equals no other, even one with the same value."""

    term: Term = None
    type: str = ""
    bytes: Term = None
    """What was allocated, if it is a pointer."""


@dataclass(frozen=True)
class Operation:
    name: str
    """A key of `OPERATIONS`; or "if", with a condition and two results; or "list"."""
    operands: tuple[Term, ...]


_BINARY: dict[str, tuple[Callable[[Any, Any], Any], Any]] = {
    "+": (operator.add, ast.Add),
    "-": (operator.sub, ast.Sub),
    "*": (operator.mul, ast.Mult),
    "/": (operator.truediv, ast.Div),
    "//": (operator.floordiv, ast.FloorDiv),
    "%": (operator.mod, ast.Mod),
    "**": (lambda a, b: a**b if abs(b) <= 64 else None, ast.Pow),
    "<<": (lambda a, b: a << b if b <= 64 else None, ast.LShift),
    ">>": (operator.rshift, ast.RShift),
    "&": (operator.and_, ast.BitAnd),
    "|": (operator.or_, ast.BitOr),
    "^": (operator.xor, ast.BitXor),
    "<": (operator.lt, ast.Lt),
    "<=": (operator.le, ast.LtE),
    ">": (operator.gt, ast.Gt),
    ">=": (operator.ge, ast.GtE),
    "==": (operator.eq, ast.Eq),
    "!=": (operator.ne, ast.NotEq),
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{each.__name__: each for each in (min, max, abs, int, float)},
    **{each.__name__: each for each in (math.ceil, math.floor, math.sqrt, math.log2)},
}
OPERATIONS = FUNCTIONS | {name: function for name, (function, _) in _BINARY.items()}


def apply(name: str, *operands: Term) -> Operation:
    return Operation(name, operands)


def aliases(term: Term) -> list[Term]:
    """`term`, and each that it is only a copy of. The last is no copy."""
    found = [term]
    while isinstance(term, Variable) and term.term is not None:
        found.append(term := term.term)
    return found


def element(term: Term, index: int) -> Term:
    """A list's element. As in a dim3, a number is a list of one, and every list goes on with 1s."""
    inner = aliases(term)[-1]
    if isinstance(inner, Operation) and inner.name == "list":
        return inner.operands[index] if index < len(inner.operands) else 1
    if isinstance(inner, Operation) and inner.name == "if" and is_list(inner):
        condition, *results = inner.operands
        return apply("if", condition, *(element(result, index) for result in results))
    return 1 if index else term


def is_list(term: Term) -> bool:
    inner = aliases(term)[-1]
    if not isinstance(inner, Operation):
        return False
    return inner.name == "list" or (inner.name == "if" and is_list(inner.operands[1]))


@dataclass
class Evaluator:
    assumed: Mapping[Term, Number] = field(default_factory=dict)
    """Values that hold in one branch, as in `case 512:`."""
    names: Mapping[Term, str] = field(default_factory=dict)
    """The terms that a formula may use, and what it calls them."""
    _numbers: dict[Term, Number | None] = field(default_factory=dict)
    _formulas: dict[Term, ast.expr | None] = field(default_factory=dict)

    def number(self, term: Term) -> Number | None:
        if not isinstance(term, Variable | Operation):
            return term
        if term not in self._numbers:
            self._numbers[term] = self.assumed[term] if term in self.assumed else self._work(term)
        return self._numbers[term]

    def formula(self, term: Term) -> str | None:
        """Python's spelling of `term`, in which all that does not depend on `names` is a number."""
        tree = self._tree(term)
        return None if tree is None else ast.unparse(tree)

    def _work(self, term: Variable | Operation) -> Number | None:
        if isinstance(term, Variable):
            return self.number(term.term)
        if term.name == "if":
            condition, first, second = map(self.number, term.operands)
            return None if condition is None and first != second else first if condition else second
        return _calculate(term.name, [self.number(operand) for operand in term.operands])

    def _tree(self, term: Term) -> ast.expr | None:
        if not isinstance(term, Variable | Operation):
            return None if term is None else ast.Constant(term)
        if term in self.names:
            return ast.Name(self.names[term])
        if term in self.assumed:
            return ast.Constant(self.assumed[term])
        if term not in self._formulas:
            tree = self._tree(term.term) if isinstance(term, Variable) else self._combine(term)
            short = tree and len(ast.unparse(tree)) <= _LONGEST_FORMULA
            self._formulas[term] = tree if short else None
        return self._formulas[term]

    def _combine(self, term: Operation) -> ast.expr | None:
        trees = [self._tree(operand) for operand in term.operands]
        if term.name == "if":
            condition, first, second = trees
            if isinstance(condition, ast.Constant):
                return first if condition.value else second
            if first and second and ast.dump(first) == ast.dump(second):
                return first
        parts = [tree for tree in trees if tree]
        if len(parts) < len(trees) or term.name == "list":
            return None
        if all(isinstance(part, ast.Constant) for part in parts):
            return self._tree(self.number(term))
        if term.name == "if":
            return ast.IfExp(*parts)
        if term.name in _BINARY:
            sign = _BINARY[term.name][1]()
            if isinstance(sign, ast.cmpop):
                return ast.Compare(parts[0], [sign], parts[1:])
            return ast.BinOp(parts[0], sign, parts[1])
        rounded = isinstance(parts[0], ast.Call) and ast.unparse(parts[0].func) in ("ceil", "floor")
        if term.name == "float" or (term.name == "int" and rounded):
            return parts[0]
        return ast.Call(ast.Name(term.name), parts, [])


def _calculate(name: str, numbers: list[Number | None]) -> Number | None:
    try:
        result = OPERATIONS[name](*numbers)
        return (result + 0) if None not in numbers and abs(result) < 2**64 else None
    except (ArithmeticError, KeyError, TypeError, ValueError):  # among them, an unknown operand
        return None
