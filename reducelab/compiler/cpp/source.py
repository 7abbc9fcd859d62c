"""A user's file, as they saved it: its device code, its kernels and its launch line."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

from reducelab.compiler.cpp import host_code, syntax
from reducelab.compiler.cpp.bundle import bundle
from reducelab.compiler.cpp.launch_line import LaunchLine, kernel_name, parse_launch_line
from reducelab.compiler.files import clean, read_text
from reducelab.compiler.unit import Unit
from reducelab.errors import ReducelabError


@dataclass(frozen=True)
class Definition:
    """A kernel as its text shows it. Only the compiler knows its true types."""

    name: str
    template: str
    """The template's parameters, such as `<typename T, int BLOCK>`, or nothing."""
    needs_arguments: bool
    is_reduction: bool
    """Whether its parameters look like (pointer, pointer, integer)."""
    line: int
    """Where it starts, or the `#include` that leads to it."""


@dataclass(frozen=True)
class Source:
    path: Path
    text: str
    """As the user wrote it, for quoting."""
    device_code: str
    """The same lines, with the host's functions and variables blanked."""
    kernels: tuple[str, ...]
    """The names of its kernels, and of those in the headers beside it."""
    launch: LaunchLine
    definitions: tuple[Definition, ...] = ()
    includes: frozenset[str] = frozenset()
    """The file names that it includes, itself or through the headers beside it."""

    def choose_kernel(self, name: str | None = None) -> str:
        """The kernel that is asked for, else the launch line's, else the only one that fits."""
        name = name or self.launch.kernel
        if name:
            return self._named(name.strip())
        fitting = [kernel for kernel in self.definitions if kernel.is_reduction]
        choices = fitting or self.definitions
        if len(choices) == 1:
            return self._named(choices[0].name)
        if choices:
            raise ReducelabError(
                f"{self.path.name} has several kernels: {self._choices()}; choose one with "
                "--kernel NAME, or with `// reducelab: kernel=NAME`"
            )
        if b"__global__" in syntax.words(self.device_code.encode()):
            return "reduce"  # A macro makes it, or the file is broken: the compiler will say.
        raise ReducelabError(
            f"{self.path.name} has no kernel; define one such as "
            "`__global__ void reduce(const float* in, float* out, int n)`"
        )

    def _named(self, name: str) -> str:
        try:
            name = kernel_name(name)
        except ValueError as error:
            raise ReducelabError(f"the kernel cannot be {name!r}; write {error}") from None
        base, bracket, arguments = name.removeprefix("::").partition("<")
        base = base.strip()
        matches = [k for k in self.definitions if k.name == base] or [
            k for k in self.definitions if k.name.endswith(f"::{base}")
        ]
        if not matches and (not self.definitions or base in re.findall(r"\w+", self.device_code)):
            return name  # A macro may define it.
        if len(matches) != 1:
            raise ReducelabError(
                f"{self.path.name} has no one kernel called {base}; choose from {self._choices()}"
            )
        kernel = matches[0]
        if kernel.needs_arguments and not bracket:
            raise ReducelabError(
                f"{kernel.name}{kernel.template} is a template; give its arguments with "
                f"--kernel '{kernel.name}<...>', or with `// reducelab: kernel={kernel.name}<...>`"
            )
        return kernel.name + (bracket + arguments or ("<>" if kernel.template else ""))

    def _choices(self) -> str:
        return ", ".join(kernel.name + kernel.template for kernel in self.definitions)


def read_source(path: Path | str) -> Source:
    return source_from_text(read_text(Path(path)), path)


def source_from_text(text: str, path: Path | str, *, confined: bool = False) -> Source:
    """With `confined`, no header outside the file's own folder is opened."""
    path = Path(path)
    text = clean(text, path)
    launch = parse_launch_line(text, path.name)
    files = bundle(Unit(text, path, confined=confined))
    texts = [text, *files.headers.values()]
    device_code = host_code.blank_host_code(text, host_code.find_device_words(texts))
    global_words = host_code.find_global_words(texts)
    found: dict[str, Definition] = {}
    for code, line in zip(texts, [None, *map(files.included_at.get, files.headers)], strict=True):
        for kernel in _definitions(code, global_words, line):
            # Of a template and its specialisations, or of overloads, the first that fits stands.
            if kernel.name not in found or kernel.is_reduction > found[kernel.name].is_reduction:
                found[kernel.name] = kernel
    bare = syntax.without_comments("\n".join(texts).encode()).decode()
    includes = frozenset(_INCLUDED_NAME.findall(bare))
    return Source(path, text, device_code, tuple(found), launch, tuple(found.values()), includes)


_INCLUDED_NAME = re.compile(r'#[ \t]*include[ \t]*["<](?:[^">\n]*[/\\])?([^">\n]+)')
# The name is the last word before a bracket that does not belong to an attribute.
_ATTRIBUTE = re.compile(r"\b__\w+__\s*\((?:[^()]|\([^()]*\))*\)")
_NAME = re.compile(r"\bvoid\b[^(;{]*?\b([\w:]+)\s*(?:<[^(;{]*>)?\s*\(([^{;]*)")


def _definitions(
    text: str, global_words: frozenset[bytes], included_at: int | None
) -> Iterator[Definition]:
    line_ends = [found.start() for found in re.finditer(b"\n", text.encode())]
    for node in syntax.items(text):
        function = syntax.untemplated(node)
        head = syntax.head(node)
        if function.type != "function_definition" or not syntax.words(head) & global_words:
            continue
        if any(_is_disabled(parent, node) for parent in _parents(node)):
            continue
        for macro in global_words - {b"__global__"}:  # it may stand for the `void` too
            head = re.sub(rb"\b%s\b(?!\s*\()" % macro, b"void", head)
        if not (signature := _NAME.search(_ATTRIBUTE.sub(" ", head.decode()))):
            continue
        scopes = [
            _text(parent.child_by_field_name("name"))
            for parent in _parents(node)
            if parent.type == "namespace_definition"
        ]
        template = node.child_by_field_name("parameters")
        parameters = re.sub(r"<[^<>]*>", "", signature[2]).split(",")
        yield Definition(
            name="::".join(filter(None, [*reversed(scopes), signature[1]])),
            template=" ".join(_text(template).split()),
            needs_arguments=template is not None
            and any(not child.type.startswith("optional") for child in template.named_children),
            is_reduction=[bool(re.search(r"[*\[]", p)) for p in parameters] == [True, True, False]
            and not re.search(r"\b(float|double)\b", parameters[2]),
            line=included_at or bisect_left(line_ends, function.start_byte) + 1,
        )


def _is_disabled(parent: Node, node: Node) -> bool:
    """Whether `parent` is an `#if 0` that leaves `node` out."""
    if parent.type != "preproc_if" or _text(parent.child_by_field_name("condition")) != "0":
        return False
    otherwise = parent.child_by_field_name("alternative")
    return otherwise is None or node.start_byte < otherwise.start_byte


def _parents(node: Node) -> Iterator[Node]:
    while node.parent is not None:
        node = node.parent
        yield node


def _text(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""
