from pathlib import Path

import pytest

from reducelab.compiler.cubin import compile_cubin
from reducelab.compiler.unit import Unit
from reducelab.errors import ReducelabError

TEXT = """#include "type.h"
namespace { template <class T> __global__ void chosen(T* out) { *out = INT_MAX; } }
__global__ void other(float* out) {}  // \u7e2e\u7d04
"""
SCRIPT = """
import json, pathlib
from reducelab.compiler.cubin import Unit, compile_cubin
from reducelab.errors import CompileError

def compile_with(header):
    unit = Unit(TEXT, pathlib.Path("my file.cu"), "chosen<Out>", headers=(("type.h", header),))
    try:
        cubin, entry = compile_cubin(unit, "sm_86")
    except CompileError as error:
        return error.findings[0].lines, error.findings[0].message
    return cubin.startswith(b"\\x7fELF") and b".text.%s\\0" % entry.encode() in cubin, entry

print(json.dumps([compile_with("typedef short Out;"), compile_with("typedef nope Out;")]))
"""


def test_nvcc_instantiates_the_kernel_and_names_its_symbol(standin):
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0"}
    done = standin.python(f"TEXT = {TEXT!a}" + SCRIPT, env=ascii_locale)
    (has_code, entry), (lines, message) = done.json()
    assert has_code
    assert "chosenIsE" in entry
    assert lines == [1]
    assert "in type.h, line 1" in message


@pytest.mark.parametrize("header", ["cub.cuh", "warp/warp_reduce.cuh"])
def test_nvcc_knows_the_operators_that_cub_3_dropped(standin, header):
    text = f"#include <cub/{header}>\n" + TEXT.replace("INT_MAX", "cub::Max()(*out, out[1])")
    (has_code, _), _ = standin.python(f"TEXT = {text!a}" + SCRIPT).json()
    assert has_code is True


def test_untrusted_code_never_reaches_nvcc():
    with pytest.raises(ReducelabError, match="simulator only"):
        compile_cubin(Unit(TEXT, Path("a.cu"), confined=True), "sm_86")
