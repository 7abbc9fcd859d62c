"""Tells a program's device code from its host code, which NVRTC cannot compile.

Host code is overwritten with spaces, so everything else keeps its line and column.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from tree_sitter import Node

from reducelab.compiler.cpp import syntax
from reducelab.compiler.cpp.syntax import declarators, head, items, untemplated, words

_DEVICE_WORDS = frozenset(
    [b"__global__", b"__device__", b"__constant__", b"__shared__", b"__managed__"]
)
_CLASSES = {"struct_specifier", "class_specifier", "union_specifier"}
_TYPES = _CLASSES | {"enum_specifier", "type_definition", "alias_declaration"}
_DEFINITIONS = _TYPES | {"function_definition", "declaration", "template_instantiation"}
_FUNCTIONS_AND_VARIABLES = {
    "function_definition",
    "declaration",
    "field_declaration",
    "template_instantiation",
}
_NAMES = {"identifier", "type_identifier", "field_identifier", "operator_name", "destructor_name"}
_ABSENT_LIBRARIES = (b"curand", b"thrust")
# What follows a macro's name if it defines a function that launches a kernel.
_LAUNCHER = re.compile(
    rb"\([^)]*\)(?![\s\\]*(?:do|if|for|while|switch)\b)(?=[^{;]*\)[\s\\]*\{)(.*<<<.*)", re.DOTALL
)


def blank_host_code(text: str, device_words: frozenset[bytes] = _DEVICE_WORDS) -> str:
    """`text` without its host functions and variables. Types, constants and macros stay."""
    return _blank(text, _host_nodes(items(text), device_words))


def blank_unused(texts: Sequence[str], kernel: str, preamble: str) -> list[str]:
    """The files without the types, constants and kernels that `kernel` does not lead to.

    This removes what only the host could compile, such as a timer class or a `std::string`, and
    other kernels, which may need a library such as cuRAND.
    """
    device_words, kernel_name = find_device_words(texts), words(kernel.partition("<")[0].encode())
    texts = [_without_launcher_macros(text, device_words) for text in texts]
    macros = _macros(texts)
    files = [list(items(text)) for text in texts]
    nodes = [node for each in files for node in each]
    waiting: dict[bytes, list[Node]] = {}
    unused: set[Node] = set()
    pending = list(words(f"{kernel} {preamble}".encode()))
    for node in nodes:
        used, kind = words(node.text), untemplated(node).type
        if kind in _DEFINITIONS and _may_go(node, device_words, kernel_name):
            for name in _declared_names(node):
                waiting.setdefault(name, []).append(node)
                unused.add(node)
        elif kind == "expression_statement" and used.isdisjoint(macros):
            unused.add(node)  # a host library's macro, such as BENCHMARK(f)->Range(1, 8)
        elif kind != "static_assert_declaration":
            pending += used
    while pending:
        word = pending.pop()
        pending += macros.pop(word, ())
        for node in unused.intersection(waiting.pop(word, ())):
            unused.remove(node)
            pending += words(node.text)
    assertions = (node for node in nodes if node.type == "static_assert_declaration")
    unused |= {node for node in assertions if not words(node.text).isdisjoint(waiting)}
    return [
        _blank(text, (node for node in each if node in unused))
        for text, each in zip(texts, files, strict=True)
    ]


def find_device_words(
    texts: Iterable[str], seeds: frozenset[bytes] = _DEVICE_WORDS
) -> frozenset[bytes]:
    """`__device__` and its kin, with every macro that leads to one of them."""
    return syntax.leading_to(seeds, _macros(texts).items())


def find_global_words(texts: Iterable[str]) -> frozenset[bytes]:
    return find_device_words(texts, frozenset([b"__global__"]))


def _may_go(node: Node, device_words: frozenset[bytes], kernel_name: set[bytes]) -> bool:
    """Whether a definition can be left out if nothing names it."""
    opening = words((node.text or b"").partition(b"{")[0])
    if b"__global__" in opening:
        return opening.isdisjoint(kernel_name)
    used = words(node.text)
    needs_a_library = any(word.startswith(_ABSENT_LIBRARIES) for word in used)
    # An enum is used through its members' names.
    return b"enum" not in opening and (needs_a_library or used.isdisjoint(device_words))


def _without_launcher_macros(text: str, device_words: frozenset[bytes]) -> str:
    """Macros that define a host function to launch a kernel are left to expand to nothing."""
    code = bytearray(text.encode())
    for macro in syntax.MACRO.finditer(text.encode()):
        if (found := _LAUNCHER.match(macro[2])) and words(found[1]).isdisjoint(device_words):
            code[macro.start(2) + found.start(1) : macro.end()] = found[1].translate(syntax.SPACES)
    return code.decode()


def _macros(texts: Iterable[str]) -> dict[bytes, set[bytes]]:
    """Each macro's name, with the words in its definitions."""
    macros: dict[bytes, set[bytes]] = {}
    for text in texts:
        for name, body in syntax.MACRO.findall(text.encode()):
            macros.setdefault(name, set()).update(words(body))
    return macros


def _host_nodes(nodes: Iterable[Node], device_words: frozenset[bytes]) -> Iterator[Node]:
    stack = list(nodes)
    while stack:
        node = stack.pop()
        inner = untemplated(node)
        kind = inner if inner.type in _CLASSES else inner.child_by_field_name("type")
        if kind and kind.type in _CLASSES and (members := kind.child_by_field_name("body")):
            stack += members.named_children
        elif node.type in syntax.SCOPES:
            stack += node.named_children
        elif _is_host(node, device_words):
            yield node


def _is_host(node: Node, device_words: frozenset[bytes]) -> bool:
    inner = untemplated(node)
    if node.type in ("using_declaration", "namespace_alias_definition"):
        return _is_host_using(words(node.text))
    if inner.type not in _FUNCTIONS_AND_VARIABLES:
        return False
    # A host function's body may hold a `__device__` lambda, so only its head counts.
    if words(head(node)) & (device_words | {b"constexpr", b"consteval"}):
        return False
    if inner.type == "function_definition":
        swallows_a_kernel = b"__global__" in words(node.text)  # for want of a brace
        return inner.child_by_field_name("body") is not None and not swallows_a_kernel
    if node.has_error or b"enum" in words(node.text):
        return False
    layers = [layer.type for layer in declarators(inner.child_by_field_name("declarator"))]
    if "function_declarator" in layers and "parenthesized_declarator" not in layers:
        return inner.child_by_field_name("type") is not None  # With no type, it may be a macro.
    return inner.type != "field_declaration" and b"const" not in words(node.text)


# The names of include/std.h. Any other that a `using` brings in is for the host.
_STD_ON_DEVICE = {b"min", b"max", b"abs", b"numeric_limits", b"is_same", b"size_t"} | {
    b"%sint%d_t" % (sign, bits) for sign in (b"", b"u") for bits in (8, 16, 32, 64)
}


def _is_host_using(used: set[bytes]) -> bool:
    if used == {b"using", b"namespace", b"std"} or b"cuda" in used:
        return False
    return bool(used & {b"std", b"thrust"}) and not used & _STD_ON_DEVICE


def _declared_names(node: Node) -> set[bytes]:
    node = untemplated(node)
    starts = [node, *node.children_by_field_name("declarator")]
    if (kind := node.child_by_field_name("type")) and kind.child_by_field_name("body"):
        starts.append(kind)
    layers = (layer for start in starts for layer in declarators(start))
    return {layer.text or b"" for layer in layers if layer.type in _NAMES}


def _blank(text: str, nodes: Iterable[Node]) -> str:
    code = bytearray(text.encode())
    for node in nodes:
        original = node.text or b""
        code[node.start_byte : node.end_byte] = original.translate(syntax.SPACES)
        # An `#if` inside a function may end outside it, and a `#define` outlives it.
        for directive in syntax.DIRECTIVE.finditer(original):
            if directive[1] != b"pragma":
                start = node.start_byte + directive.start()
                code[start : start + len(directive[0])] = directive[0]
    return code.decode()
