"""A reader's copy of a stage can do what the stage can, however it is laid out."""

import pytest

from reducelab.errors import ReducelabError
from reducelab.harness.catalog import find_stage
from tests.stages.running import passing, run, simulator


def copy(stage, folder, old="", new=""):
    text = find_stage(stage).path.read_text()
    assert old in text
    (folder / "mine.cu").write_text(text.replace(old, new))
    return folder / "mine.cu"


def test_headers_may_come_through_the_readers_own(device, tmp_path):
    (tmp_path / "common.h").write_text('#include "shuffle.cuh"')
    path = copy(10, tmp_path, '"reduction.cuh"\n#include "shuffle.cuh"', '"common.h"')
    passing(device, path, op="argmax", n=1000)


@pytest.mark.parametrize("header", ["axes", "shuffle", "atomic"])
def test_an_unused_header_changes_nothing(tmp_path, header):
    path = copy(3, tmp_path, "#include", f'#include "{header}.cuh"\n#include')
    assert passing(simulator(), path, n=5000).passes == passing(simulator(), 3, n=5000).passes


def test_stage_9_works_without_load_bytes(device, tmp_path):
    passing(device, copy(9, tmp_path, " load_bytes=16"), n=9001)


def test_an_early_stage_can_fuse_but_needs_an_index_for_argmax(device, tmp_path):
    for target in (3, copy(3, tmp_path)):
        passing(device, target, op="min,max", n=1000)
        with pytest.raises(ReducelabError, match="stage 10"):
            run(device, target, op="argmax", n=1000)


def test_grid_is_read_as_a_launch_line_spells_it(device):
    assert passing(device, 7, n=10_000, grid="3").passes[0].grid == 3
    resident = device.card.sms * device.card.resident_blocks(128)
    assert passing(device, 7, n=10_000, grid="Card").passes[0].grid == min(40, resident)
    with pytest.raises(ReducelabError, match="uses all, which is neither a size"):
        run(device, 7, grid="all")
