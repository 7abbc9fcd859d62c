"""Follows calls between a file's host functions, from `main` down. Nothing is run."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from tree_sitter import Node

from reducelab.compiler.cpp import syntax
from reducelab.compiler.cpp.definitions import Declared, declared, split_arguments
from reducelab.compiler.cpp.expressions import converted
from reducelab.compiler.cpp.host_flow import Frame, HostFlow
from reducelab.compiler.cpp.syntax import text_of
from reducelab.compiler.terms import Evaluator, Term, Variable, apply

_LAUNCHING = re.compile(rb"<<<|cudaLaunch(?:Cooperative)?Kernel\b")
_CHANGE = re.compile(r"(?:[;{})]|else)\s*(\w+)\s*(?:[-+*/]|<<|>>)?=(?!=)")
_LONGEST_HELPER = 1500  # bytes; a longer function that launches nothing is not worth following
_MOST_CALLS, _MOST_DEPTH = 2000, 8


class _Function(NamedTuple):
    file: str
    template: tuple[Declared, ...]
    parameters: tuple[Declared, ...]
    result: str
    body: Node


class HostCalls(HostFlow):
    def __init__(self, constants: dict[str, str]) -> None:
        super().__init__(constants)
        self.file = ""
        """The one that holds the function that is being followed."""
        self._functions: dict[str, list[_Function]] = {}
        self._stack: list[_Function] = []
        self._entered: list[_Function] = []
        self._globals = self.frame
        self._launching = frozenset[bytes]()
        self._changing = set[str]()

    def follow_program(self, texts: Mapping[str, str]) -> None:
        """Goes through every function that leads to a launch."""
        for file, text in texts.items():
            self._collect(file, text)
        every = [(name.encode(), f) for name, each in self._functions.items() for f in each]
        self._launching = syntax.leading_to(
            (name for name, function in every if _LAUNCHING.search(function.body.text or b"")),
            ((name, syntax.words(function.body.text)) for name, function in every),
        )
        bodies = " ".join(text_of(function.body) for _, function in every)
        self._changing = set(_CHANGE.findall(bodies)) & self._globals.variables.keys()
        for changing in self._changing:  # Its first value may be long gone by a launch.
            self._globals.variables[changing] = Variable(None, self.declared_type(changing))
        # Callers come after the functions that they call, and know more.
        order = sorted(every, key=lambda each: each[0] == b"main")
        for name, function in reversed(order):
            if name in self._launching and function not in self._entered:
                with suppress(RecursionError):  # an expression of a thousand terms
                    self._enter(function, {}, [1] if name == b"main" else [])

    def call(self, node: Node) -> Term:
        name, template = split_name(text_of(node.child_by_field_name("function")))
        nodes = arguments_of(node)
        if function := self._worth_following(name, len(nodes)):
            return self._call(function, template, nodes)
        term = super().call(node)
        # Whatever such a function could change is no longer known.
        for function in self._functions.get(name, []):
            for parameter, each in zip(function.parameters, nodes, strict=False):
                if "&" in parameter.type:
                    self.assign(each, None)
        for each in nodes if isinstance(term, Variable) else []:
            if each.type == "pointer_expression" and text_of(each).startswith("&"):
                self.assign(each.child_by_field_name("argument"), None)
        return term

    def other(self, node: Node) -> Term:
        body, parent = node.child_by_field_name("body"), node.parent
        if (
            node.type == "lambda_expression"
            and body
            and parent
            and parent.type == "init_declarator"
        ):
            inside = text_of(node.child_by_field_name("declarator")).rpartition(")")[0][1:]
            name = text_of(parent.child_by_field_name("declarator"))
            self._functions[name] = [_Function(self.file, (), declared(inside), "", body)]
            return None
        return super().other(node)

    def deduced(
        self,
        template: Sequence[Declared],
        parameters: Sequence[Declared],
        written: str,
        arguments: Sequence[tuple[str, Term]],
    ) -> list[str | None]:
        """Each template argument: as written, as the arguments' types show, or its default."""
        known = self.template_arguments(written)[: len(template)]
        for name, _, default in template[len(known) :]:
            options = [
                re.sub(r"\*|\[\]|\bconst\b", "", term.type).strip()
                for parameter, (_, term) in zip(parameters, arguments, strict=False)
                if parameter.type.strip("*& ") == name and isinstance(term, Variable)
            ]
            known.append(next(filter(self._is_type, options), None) or default or None)
        return known

    def template_arguments(self, written: str) -> list[str | None]:
        known: list[str | None] = []
        for text in split_arguments(written):
            if (number := Evaluator(self.assumed).number(self.read(text))) is not None:
                known.append(str(int(number)))
            else:
                known.append(kind if self._is_type(kind := self.type_of(text)) else None)
        return known

    def _collect(self, file: str, text: str) -> None:
        stack = [syntax.parse(text.encode())]
        while stack:
            node = stack.pop()
            inner = syntax.untemplated(node)
            body = inner.child_by_field_name("body")
            if inner.type == "function_definition" and body:
                layers = list(syntax.declarators(inner.child_by_field_name("declarator")))
                lists = [text_of(each.child_by_field_name("parameters")) for each in layers]
                if layers and b"__global__" not in syntax.head(node):
                    template = declared(text_of(node.child_by_field_name("parameters"))[1:-1])
                    parameters = declared(next(filter(None, lists), "")[1:-1])
                    result = text_of(inner.child_by_field_name("type"))
                    function = _Function(file, template, parameters, result, body)
                    self._functions.setdefault(text_of(layers[-1]), []).append(function)
            elif node.type in ("declaration", "type_definition", "alias_declaration", "enumerator"):
                self.follow(node)
            else:
                stack += reversed(node.named_children)

    def _worth_following(self, name: str, count: int) -> _Function | None:
        if len(self._entered) >= _MOST_CALLS or len(self._stack) >= _MOST_DEPTH:
            return None
        for function in self._functions.get(name, []):
            least, body = sum(not p.default for p in function.parameters), function.body.text or b""
            launches = name.encode() in self._launching or _LAUNCHING.search(body)
            if least <= count <= len(function.parameters) and function not in self._stack:
                return function if launches or len(body) < _LONGEST_HELPER else None
        return None

    def _call(self, function: _Function, template: str, nodes: Sequence[Node]) -> Term:
        arguments = [(text_of(each), self.term(each)) for each in nodes]
        known = self.deduced(function.template, function.parameters, template, arguments)
        types = {p.name: value for p, value in zip(function.template, known, strict=True) if value}
        frame = self._enter(function, types, [term for _, term in arguments])
        for parameter, node in zip(function.parameters, nodes, strict=False):
            if "&" in parameter.type:
                self.frame.variables[text_of(node)] = frame.variables[parameter.name]
            elif text_of(node).startswith("&") and f"*{parameter.name}" in frame.variables:
                self.assign(node.named_children[0], frame.variables[f"*{parameter.name}"])
        result = frame.returns[-1][1] if frame.returns else None
        for condition, value in reversed(frame.returns[:-1]):
            result = apply("if", condition, value, result)
        return Variable(converted(result, function.result), function.result)

    def _enter(self, function: _Function, types: dict[str, str], values: list[Term]) -> Frame:
        outer, file = self.frame, self.file
        is_lambda = function.body.parent and function.body.parent.type == "lambda_expression"
        around = outer if is_lambda else self._globals
        frame = Frame(dict(around.variables), around.types | types)
        frame.variables |= {name: outer.variables[name] for name in self._changing}
        self.frame, self.file = frame, function.file
        self._stack.append(function)
        self._entered.append(function)
        try:
            frame.variables |= {name: Variable(self.read(text)) for name, text in types.items()}
            for index, (name, kind, default) in enumerate(function.parameters):
                value = values[index] if index < len(values) else self.read(default or "?")
                kind = self.type_of(kind).replace("&", "")
                frame.variables[name] = Variable(converted(value, kind), kind)
            for statement in function.body.named_children:
                self.follow(statement)
        finally:
            self.frame, self.file = outer, file
            self._stack.pop()
            if outer is not self._globals:
                outer.variables |= {name: frame.variables[name] for name in self._changing}
        return frame

    def _is_type(self, text: str) -> bool:
        """Whether the text means the same outside this function. PyTorch's macros set scalar_t."""
        local = {each.name for function in self._stack for each in function.template}
        local |= self.frame.variables.keys() - self._globals.variables.keys() | {"auto", "scalar_t"}
        return bool(text) and local.isdisjoint(re.findall(r"\w+", text))


def split_name(callee: str) -> tuple[str, str]:
    """`sum` and `float, 256` from `lab::sum<float, 256>`."""
    name, _, template = callee.partition("<")
    return re.split(r"::|\.|->", name)[-1].strip("(*) "), template.rstrip()[:-1]


def arguments_of(call: Node) -> list[Node]:
    passed = call.child_by_field_name("arguments")
    return passed.named_children if passed else []
