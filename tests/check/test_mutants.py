"""Every way of damaging a stage is caught, unless it is shown here to change nothing."""

import pytest

from reducelab.check.checker import check
from reducelab.compiler.cpp.source import source_from_text
from reducelab.harness.catalog import stages
from reducelab.harness.settings import Settings
from tests.check.mutants import mutants

# Some lines matter only in a small block, or a large one, or where a leftover zero would show.
LAUNCHES = (Settings(), Settings(block=32, op="max"), Settings(block=512))

_WARP_GUARD = {"if (t < 32) {": "each level tests t again, so other warps only pass __syncwarp"}
EQUIVALENT = {
    5: _WARP_GUARD,
    6: _WARP_GUARD,
    7: _WARP_GUARD,
    9: {
        "if (last) __threadfence();": "a fence in every block is harmless; and with none, this is "
        "the programming guide's own form, in which the ticket and the barrier order the reads",
    },
}


def findings(text):
    source = source_from_text(text, "mutant.cu")
    # Along axes, the shapes already lead to many schedules.
    launches = LAUNCHES[:1] if "Layout layout" in text else LAUNCHES
    verdicts = (check(source, settings) for settings in launches)
    return next((verdict.findings for verdict in verdicts if not verdict.ok), ())


@pytest.mark.slow
@pytest.mark.parametrize("stage", stages(), ids=lambda stage: stage.name)
def test_every_mutant_is_caught(stage):
    text = stage.path.read_text(encoding="utf-8")
    assert findings(text) == ()
    results = [(mutant, findings(mutant.text)) for mutant in mutants(text)]
    assert {"guard", "stride"} <= {mutant.kind for mutant, _ in results}
    kinds = {finding.kind for _, found in results for finding in found}
    assert not kinds & {"compile-error", "unsupported"}
    survivors = {mutant.original for mutant, found in results if not found}
    assert survivors == set(EQUIVALENT.get(stage.number, ()))
