"""Each file of tests/kernels is right, or has one fault, on a line marked `// expect: KIND`."""

import re
from pathlib import Path

import pytest

from reducelab.check.checker import check
from reducelab.compiler.cpp.source import source_from_text
from tests.check.mutants import COMMENT

KERNELS = sorted((Path(__file__).parents[1] / "kernels").glob("*.cu"))
# Only NVRTC comes with these of NVIDIA's headers.
NVIDIAS = re.compile(r"#include <(cub/|cooperative_groups/|cuda_pipeline)|this_grid\(\)\.sync")
# What they test is the simulator's patience, which no compiler changes.
SLOW = ("lock_per_thread", "lock_never_released", "short_index", "one_thread")
COMPILERS = ["nvrtc", pytest.param("clang", marks=pytest.mark.slow)]


@pytest.mark.parametrize("compiler", COMPILERS, indirect=True)
@pytest.mark.parametrize("path", KERNELS, ids=lambda path: path.stem)
def test_it_is_judged_rightly(path, compiler):
    text = path.read_text(encoding="utf-8")
    if compiler == "clang" and (NVIDIAS.search(text) or path.stem.endswith(SLOW)):
        pytest.skip("left to NVRTC")
    marks = {
        (kind, number)
        for number, line in enumerate(text.splitlines(), 1)
        if (found := re.search(r"// expect: (\S+)", line))
        for kind in found[1].split("|")
    }
    assert bool(marks) == path.name.startswith("wrong")

    findings = check(source_from_text(COMMENT.sub("", text), "kernel.cu")).findings

    assert len(findings) == bool(marks), findings
    for finding in findings:
        assert finding.lines and finding.why and finding.fix and finding.n
        assert any(finding.kind == kind and line in finding.lines for kind, line in marks), finding
