"""NVRTC's C interface. Run as a script, it compiles each request that arrives on its input.

It imports nothing of reducelab's and little of Python's, so that it starts in a few milliseconds.
"""

import ctypes
import marshal
import os
import sys
from contextlib import chdir

Request = tuple[str, str, dict[str, str], list[str], list[str]]
"""The file's name and text, its headers, the options, and kernels as C++ names them."""
Reply = tuple[str, list[str], str]
"""The PTX, or nothing if it did not compile; each kernel's symbol; and the log."""


class Library:
    def __init__(self, path: str) -> None:
        # NVRTC opens its built-in functions by name alone, so they must be loaded already.
        folder = os.path.dirname(path)  # noqa: PTH120
        for name in os.listdir(folder):  # noqa: PTH208
            if "nvrtc-builtins" in name and ".alt" not in name:
                ctypes.CDLL(f"{folder}{os.sep}{name}")
        self._c = ctypes.CDLL(path)
        self._c.nvrtcGetErrorString.restype = ctypes.c_char_p

    def compile(self, request: Request) -> Reply:
        name, text, headers, options, kernels = request
        c, program = self._c, ctypes.c_void_p()
        contents, names = _strings([f"{each}\n" for each in headers.values()]), _strings([*headers])
        c.nvrtcCreateProgram(
            ctypes.byref(program), text.encode(), name.encode(), len(headers), contents, names
        )
        try:
            for kernel in kernels:
                c.nvrtcAddNameExpression(program, kernel.encode())
            # Later releases, such as 13.5, read freed memory as they join the working folder to a
            # header's name, and now and then crash. In the root folder they do not.
            with chdir(os.sep):
                status = c.nvrtcCompileProgram(program, len(options), _strings(options))
            log = self._fetch(program, "ProgramLog")
            if status:
                return "", [], log or c.nvrtcGetErrorString(status).decode()
            return self._fetch(program, "PTX"), [self._symbol(program, k) for k in kernels], log
        finally:
            c.nvrtcDestroyProgram(ctypes.byref(program))

    def _symbol(self, program: ctypes.c_void_p, kernel: str) -> str:
        symbol = ctypes.c_char_p()
        self._c.nvrtcGetLoweredName(program, kernel.encode(), ctypes.byref(symbol))
        return (symbol.value or b"").decode()

    def _fetch(self, program: ctypes.c_void_p, what: str) -> str:
        size = ctypes.c_size_t()
        self._c[f"nvrtcGet{what}Size"](program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value + 1)
        self._c[f"nvrtcGet{what}"](program, buffer)
        return buffer.value.decode(errors="replace")


def _strings(texts: list[str]) -> "ctypes.Array[ctypes.c_char_p]":
    return (ctypes.c_char_p * len(texts))(*(t.encode(errors="surrogateescape") for t in texts))


def _serve(path: str) -> None:
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever NVRTC prints must stay out of the replies.
    try:
        library, problem = Library(path), ""
    except OSError as error:
        problem = str(error)
    marshal.dump(problem, replies)
    replies.flush()
    while not problem and requests.peek():
        marshal.dump(library.compile(marshal.load(requests)), replies)
        replies.flush()


if __name__ == "__main__":
    _serve(sys.argv[1])
