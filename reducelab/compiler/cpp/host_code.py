"""Tells a program's device code from its host code, which NVRTC cannot compile.

Host code is overwritten with spaces, so everything else keeps its line and column.
"""

from collections.abc import Iterable, Iterator

from tree_sitter import Node

from reducelab.compiler.cpp import syntax
from reducelab.compiler.cpp.syntax import declarators, head, items, untemplated, words

_DEVICE_WORDS = frozenset(
    [b"__global__", b"__device__", b"__constant__", b"__shared__", b"__managed__"]
)
CLASSES = {"struct_specifier", "class_specifier", "union_specifier"}
_FUNCTIONS_AND_VARIABLES = {
    "function_definition",
    "declaration",
    "field_declaration",
    "template_instantiation",
}


def blank_host_code(text: str, device_words: frozenset[bytes] = _DEVICE_WORDS) -> str:
    """`text` without its host functions and variables. Types, constants and macros stay."""
    return blank(text, _host_nodes(items(text), device_words))


def find_device_words(
    texts: Iterable[str], seeds: frozenset[bytes] = _DEVICE_WORDS
) -> frozenset[bytes]:
    """`__device__` and its kin, with every macro that leads to one of them."""
    return syntax.leading_to(seeds, macro_words(texts).items())


def find_global_words(texts: Iterable[str]) -> frozenset[bytes]:
    return find_device_words(texts, frozenset([b"__global__"]))


def macro_words(texts: Iterable[str]) -> dict[bytes, set[bytes]]:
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
        kind = inner if inner.type in CLASSES else inner.child_by_field_name("type")
        if kind and kind.type in CLASSES and (members := kind.child_by_field_name("body")):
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


def blank(text: str, nodes: Iterable[Node]) -> str:
    code, uncommented = bytearray(text.encode()), syntax.without_comments(text.encode())
    for node in nodes:
        original = uncommented[node.start_byte : node.end_byte]
        code[node.start_byte : node.end_byte] = original.translate(syntax.SPACES)
        # An `#if` inside a function may end outside it, and a `#define` outlives it.
        for directive in syntax.DIRECTIVE.finditer(original):
            if directive[1] != b"pragma":
                start = node.start_byte + directive.start()
                code[start : start + len(directive[0])] = directive[0]
    return code.decode()
