"""Read PTX text. Names declared in inner braces come out unique."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PureWindowsPath

from reducelab.errors import ReducelabError
from reducelab.sim.ptx.syntax import (
    CLOSING_BRACE,
    Address,
    Function,
    Group,
    Immediate,
    Instruction,
    Module,
    Operand,
    Place,
    Register,
    Symbol,
    Variable,
)

_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+(?:"[^"\n]*"\s+)?"(.*)".*$', re.MULTILINE)
_NOISE = re.compile(r"//[^\n]*|/\*.*?\*/|\.section\s[^{]*\{[^}]*\}", re.DOTALL)
_STATEMENT = re.compile(
    r"""\s*(?:
      \.loc\s(?P<loc>[^\n]*)
    | \.(?:version|target|address_size)\s[^\n]*
    | (?P<brace>[{}])
    | (?P<label>[\w$%]+)\s*:(?!:)
    | (?:\.\w+\s+)*?\.(?:entry|func)\s(?P<function>[^{;]*)[{;]
    | (?P<plain>[^;]*);
    )""",
    re.VERBOSE,
)
_SIGNATURE = re.compile(r"\s*(?:\((.*?)\))?\s*([\w$]+)\s*(?:\((.*?)\))?(.*)", re.DOTALL)
_INSTRUCTION = re.compile(r"(?:@\s*(!?\s*[\w$%]+)\s+)?([\w.:]+)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"\{[^}]*\}(?:\s*\|[^,]*)?|\([^)]*\)|\[[^\]]*\]|[^,\s][^,]*")
_TYPE = re.compile(r"\.(pred|(?:bf|[bsuf])(\d+)(x2)?)\b")
_SPACE = re.compile(r"\.(global|const|shared|local|param)\b")


class _Scope:
    def __init__(self, parent: "_Scope | None", suffix: str) -> None:
        self.parent = parent
        self.suffix = suffix
        self.register_bits: dict[str, int] = {}
        self.symbols: set[str] = set()

    def resolve(self, name: str) -> Register | Symbol:
        numbered = name.rstrip("0123456789") + "<"
        if bits := self.register_bits.get(name) or self.register_bits.get(numbered):
            return Register(name + self.suffix, bits)
        if name in self.symbols:
            return Symbol(name + self.suffix)
        return self.parent.resolve(name) if self.parent else Symbol(name)


class _Places:
    """Follows `.loc` directives to the innermost line of the kernel's own file."""

    def __init__(self, files: dict[int, str], source: str | None) -> None:
        self.files = files
        self.own = {number for number, name in files.items() if name == source} if source else {1}
        self.seen: dict[tuple[int, ...], Place] = {}
        self.current = Place(0)

    def follow(self, directive: str) -> None:
        here, _, caller = directive.partition("inlined_at")
        file, line, *_ = position = tuple(map(int, here.split(",")[0].split()))
        if file in self.own and line:
            self.current = Place(line)
        elif caller:
            self.current = self.seen.get(tuple(map(int, caller.split())), self.current)
        elif line and not self.current.line:
            self.current = Place(0, f"{PureWindowsPath(self.files.get(file, '')).name}:{line}")
        if line:
            trusted = "cooperative_groups" in PureWindowsPath(self.files.get(file, "")).parts
            self.current = self.current._replace(trusted=trusted and file not in self.own)
        self.seen[position] = self.current


@lru_cache(maxsize=16)
def parse(text: str, source: str | None = None) -> Module:
    """`source` is the kernel's own file as `.file` spells it; by default, the first."""
    places = _Places({int(number): name for number, name in _FILE.findall(text)}, source)
    text = text.replace("// closing brace", CLOSING_BRACE)
    statements = _STATEMENT.finditer(_NOISE.sub("", _FILE.sub("", text)))
    functions, variables = {}, []
    for statement in statements:
        if statement["function"] and statement[0].endswith("{"):
            places.current = Place(0)
            function = _function(statement["function"], statements, places)
            functions[function.name] = function
        elif _SPACE.search(statement["plain"] or ""):
            variables.append(_variable(statement["plain"]))
    return Module(functions, tuple(variables))


def _function(signature: str, statements: Iterator[re.Match[str]], places: _Places) -> Function:
    results, name, parameters, attributes = _match(_SIGNATURE, signature).groups("")
    scope = _Scope(None, "")
    variables = []
    # Operands are read last, since a branch may come before its label.
    body: list[str | tuple[str, _Scope, Place]] = []
    for number, statement in enumerate(statements):
        text = statement["plain"]
        if statement["loc"]:
            places.follow(statement["loc"])
        elif statement["brace"] == "{":
            scope = _Scope(scope, f"@{number}")
        elif statement["brace"] == "}":
            if not scope.parent:
                break
            scope = scope.parent
        elif label := statement["label"]:
            scope.symbols.add(label)
            body.append(label + scope.suffix)
        elif not text or text.startswith((".pragma", ".callprototype", ".calltargets")):
            continue
        elif text.startswith(".reg"):
            kind = _match(_TYPE, text)
            for register in re.findall(r"[\w$%]+<?", re.sub(r"<\d+>", "<", text[kind.end() :])):
                scope.register_bits[register] = _bits(kind)
        elif text.startswith(".") and _SPACE.search(text):
            variable = _variable(text)
            scope.symbols.add(variable.name)
            variables.append(variable._replace(name=variable.name + scope.suffix))
        else:
            body.append((text.removeprefix("."), scope, places.current))
    limit = re.search(r"\.(?:maxntid|reqntid)([\d\s,]+)", attributes)
    return Function(
        name,
        parameters=tuple(_variable(p) for p in parameters.split(",") if p.strip()),
        results=tuple(_variable(r) for r in results.split(",") if r.strip()),
        variables=tuple(variables),
        body=tuple(item if isinstance(item, str) else _instruction(*item) for item in body),
        max_threads=math.prod(map(int, limit[1].split(","))) if limit else None,
    )


def _variable(text: str) -> Variable:
    declaration, _, initial = text.partition("=")
    kind = _match(_TYPE, declaration)
    name = _match(re.compile(r"([\w$%]+)\s*((?:\[\d*\])*)\s*$"), declaration)
    values = tuple(value.strip() for value in re.findall(r"[^{},\s][^{},]*", initial))
    counts = [int(count or len(values)) for count in re.findall(r"\[(\d*)\]", name[2])]
    # After `.ptr`, an alignment is the pointee's.
    align = re.search(r"\.align\s+(\d+)", declaration.partition(".ptr")[0])
    size = _bits(kind) // 8
    return Variable(
        name[1],
        space=_match(_SPACE, declaration)[1],
        element=kind[1],
        nbytes=size * math.prod(counts),
        align=int(align[1]) if align else size,
        initial=values,
        external=".extern" in declaration,
    )


def _instruction(text: str, scope: _Scope, place: Place) -> Instruction:
    guard, opcode, rest = _match(_INSTRUCTION, text).groups()
    operands = tuple(_operand(found, scope) for found in _OPERAND.findall(rest))
    predicate = _operand(guard, scope) if guard else None
    return Instruction(
        opcode, operands, place, predicate if isinstance(predicate, Register) else None
    )


def _operand(text: str, scope: _Scope) -> Operand:
    text = text.strip()
    if text[0] in "{(" or "|" in text:
        return Group(tuple(_operand(item, scope) for item in re.findall(r"[^{}(),|\s]+", text)))
    if text[0] in "0123456789-+":
        return Immediate(text)
    if offset := re.fullmatch(r"\[?\s*([\w$%]+)\s*(?:\+?\s*(-?\s*\d\w*))?\s*\]?", text):
        base = Immediate(offset[1]) if offset[1][0].isdigit() else scope.resolve(offset[1])
        if text[0] == "[" or offset[2]:
            return Address(base, int((offset[2] or "0").replace(" ", ""), 0))
        return base
    named = scope.resolve(text.lstrip("! "))
    return named._replace(negated=True) if isinstance(named, Register) else named


def _bits(kind: re.Match[str]) -> int:
    return int(kind[2]) * (2 if kind[3] else 1) if kind[2] else 1


def _match(pattern: re.Pattern[str], text: str) -> re.Match[str]:
    if found := pattern.search(text):
        return found
    raise ReducelabError(f"the simulator cannot read this PTX: {' '.join(text.split())[:60]!r}")
