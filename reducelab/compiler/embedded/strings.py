"""Works out a Python file's strings from its syntax tree, as far as constants decide them."""

import ast
import re
from collections.abc import Sequence
from string import Template
from typing import Any

from reducelab.compiler.embedded.numbered import numbered, plain
from reducelab.compiler.files import MAX_SOURCE_BYTES
from reducelab.compiler.terms import FUNCTIONS, Evaluator, Operation, Term, Variable, aliases, apply

_SIGNS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.Pow: "**", ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
}
_WRAPPERS = re.compile(r"u?int(8|16|32|64|c|p)|float(32|64)|dedent|str")
_WIDE_FIELD = re.compile(r"[%:][^\w\s]*\d*\.?\d{4}")
_NUMBER_FORMAT = re.compile(r"%%|(%(?:\(\w+\))?)[-+#0 \d.]*l?[diuxfeg]")


class Strings:
    """A value is a term, a string or a dict. A list is a term, whatever it holds."""

    def __init__(self) -> None:
        self.names: dict[str, Any] = {}
        self.lines: Sequence[tuple[int, str]] = ()
        """The code that is being read, with each line's number in the file."""
        self.ingredients: set[str] = set()
        """Strings from which others were made."""

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=str(text)):
                return self._located(text, node)
            case ast.Constant(value=int(number) | float(number)):
                return number
            case ast.JoinedStr():
                return self._located("".join(map(self._part, node.values)), node)
            case ast.Tuple(elts=items) | ast.List(elts=items):
                return apply("list", *map(self.value, items))
            case ast.Dict(keys=keys, values=values):
                pairs = zip(keys, values, strict=True)
                return {self.text(key): self._filling(value) for key, value in pairs if key}
            case ast.BinOp(left=left, op=sign, right=right):
                return self._binary(_SIGNS.get(type(sign), ""), left, right)
            case ast.Compare(left=left, ops=[test], comparators=[right]):
                return self._binary(_SIGNS.get(type(test), ""), left, right)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return apply("-", 0, self.term(operand))
            case ast.IfExp(test=condition, body=first, orelse=second):
                return apply("if", *map(self.term, (condition, first, second)))
            case ast.Subscript(value=whole, slice=ast.Constant(value=int(index))):
                if 0 <= index < len(parts := items_of(self.value(whole))):
                    return parts[index]
            case ast.Call():
                if (result := self.call(node)) is not None:
                    return result
            case ast.Lambda(body=inner) | ast.ListComp(elt=inner) | ast.Attribute(value=inner):
                self.value(inner)  # It may hold a launch.
        return self.names.setdefault(ast.unparse(node), Variable())

    def term(self, node: ast.expr) -> Term:
        return as_term(self.value(node))

    def text(self, node: ast.expr) -> str:
        return plain(str(self._filling(node)))

    def call(self, node: ast.Call) -> Any:
        name = ast.unparse(node.func).rpartition(".")[2]
        keywords = {k.arg: self._filling(k.value) for k in node.keywords if k.arg}
        if name == "dict":
            return keywords
        if name in ("locals", "globals", "vars"):
            return {name: _shown(value, name) for name, value in self.names.items()}
        if node.args and (name == "Template" or _WRAPPERS.fullmatch(name)):
            return self.value(node.args[0])
        if node.args and name in FUNCTIONS:
            return apply(name, *map(self.term, node.args))
        subject = self.value(node.func.value) if isinstance(node.func, ast.Attribute) else None
        if not isinstance(subject, str):
            return None
        arguments = [self._filling(each) for each in node.args]
        for each in [*arguments, *(self.value(k.value) for k in node.keywords if not k.arg)]:
            keywords |= each if isinstance(each, dict) else {}
        if name == "join" and node.args:
            arguments = list(items_of(self.value(node.args[0])))
        return self._made(name, subject, arguments, keywords)

    def _made(self, method: str, text: str, values: list[Any], keywords: dict[str, Any]) -> Any:
        """Python's own string methods do the filling. They run nothing of the user's."""
        try:
            if method in ("%", "format") and _WIDE_FIELD.search(plain(text)):
                return None
            if method == "%":
                form = _NUMBER_FORMAT.sub(lambda f: f[1] + "s" if f[1] else f[0], text)
                made = form % (keywords or tuple(values))
            elif method == "format":
                made = text.format(*values, **keywords)
            elif method in ("substitute", "safe_substitute"):
                made = Template(text).safe_substitute(keywords)
            elif method == "render":
                made = re.sub(r"\{\{\s*(\w+)\s*\}\}", lambda f: str(keywords.get(f[1], f[1])), text)
            elif method == "replace":
                made = text.replace(plain(values[0]), str(values[1]), 1000)
            elif method in ("join", "+"):
                made = text.join(values) if method == "join" else text + values[0]
            else:
                return text if method.endswith("strip") else None
        except (AttributeError, LookupError, TypeError, ValueError):
            return None
        if len(made) > MAX_SOURCE_BYTES:
            return None
        self.ingredients |= {each for each in (text, *values) if isinstance(each, str)} - {made}
        return made

    def _binary(self, sign: str, left: ast.expr, right: ast.expr) -> Any:
        first = self.value(left)
        if not isinstance(first, str):
            return apply(sign, as_term(first), self.term(right))
        if isinstance(second := self.value(right), dict):
            return self._made(sign, first, [], second)
        items = right.elts if isinstance(right, ast.Tuple) else [right]
        return self._made(sign, first, [str(self._filling(each)) for each in items], {})

    def _filling(self, node: ast.expr) -> Any:
        return _shown(self.value(node), ast.unparse(node))

    def _part(self, node: ast.expr) -> str:
        if isinstance(node, ast.FormattedValue):
            self.ingredients.add(filling := str(self._filling(node.value)))
            return filling
        return str(node.value) if isinstance(node, ast.Constant) else ""

    def _located(self, text: str, node: ast.expr) -> str:
        """Escapes and joins move a string's lines, so each is looked for among the file's."""
        if "\n" not in text and ";" not in text:
            return text
        row, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        pieces = text.split("\n")
        in_step = len(pieces) == last - row + 1 and "\\n" not in self.lines[row][1]
        located, start = [], row
        for index, piece in enumerate(pieces):
            opening = re.split(r"[\\{}'\"\t]", piece.strip())[0][:12] or piece.strip()[:1]
            if in_step:
                row = node.lineno - 1 + index
            elif opening:
                rows = (r for r in range(start, last + 1) if opening in self.lines[r][1])
                row = next(rows, row)
                start = row + 1
            located.append(piece if piece != plain(piece) else numbered(piece, self.lines[row][0]))
        return "\n".join(located)


def items_of(value: Any) -> tuple[Any, ...]:
    inner = aliases(as_term(value))[-1]
    return inner.operands if isinstance(inner, Operation) and inner.name == "list" else ()


def as_term(value: Any) -> Term:
    return value if isinstance(value, int | float | Variable | Operation) else None


def _shown(value: Any, name: str) -> Any:
    """A value that is not known stays as a name, which -D can then define."""
    if isinstance(value, str | dict):
        return value
    number = Evaluator().number(as_term(value))
    return re.sub(r"\W+", "_", name).strip("_") if number is None else number
