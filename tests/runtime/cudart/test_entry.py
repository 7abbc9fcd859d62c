from pathlib import Path

import pytest

from reducelab.compiler.objects import SourceFile
from reducelab.errors import ReducelabError
from reducelab.runtime.cudart.entry import choose_entry


def test_a_function_with_too_few_passes_is_wrong_at_the_first_size_that_shows_it(execute):
    (finding,) = execute("functions.cu").log.findings
    assert (finding.kind, finding.n, finding.lines) == ("wrong-result", 4_099, (18, 17))
    assert finding.message.startswith("with N = 4,099")


def test_a_right_function_passes_and_its_formula_is_named(execute):
    done = execute("functions.cu", entry="find_largest")
    assert done.ok
    assert "Its answers were compared with max(values[n])." in done.log.notes


def chosen(text, name=None):
    entry = choose_entry([SourceFile(Path("mine.cu"), text)], name)
    return entry and entry.name


def test_the_outermost_function_that_launches_is_chosen():
    inner = "__global__ void k() {}\nstatic void inner(int *p) { k<<<1, 1>>>(); }\n"
    outer = "void idle() {}\nfloat outer(int *p, int n = f(1)) noexcept { inner(p); } // main()\n"
    assert chosen(inner + outer) == "outer"
    assert chosen(inner + outer, "inner") == "inner"
    assert chosen(inner + "int main() {}") is None
    with pytest.raises(ReducelabError, match="--entry: outer, other"):
        chosen(inner + outer + "void other() { thrust::sort(a, b); }")
    with pytest.raises(ReducelabError, match="reducelab check"):
        chosen("__global__ void k() {}")
    with pytest.raises(ReducelabError, match="one host function k"):
        chosen(inner, "k")
