"""A reader's copy of a stage can do what the stage can, however it is laid out."""

import pytest

from reducelab.errors import ReducelabError
from reducelab.harness.catalog import find_stage, stages
from reducelab.harness.kernels import open_kernel
from tests.stages.running import passing, run


def copy(stage, folder, old="", new=""):
    text = find_stage(stage).path.read_text()
    assert old in text
    (folder / "mine.cu").write_text(text.replace(old, new))
    return folder / "mine.cu"


def test_which_stages_take_tuples():
    assert [each.number for each in stages() if open_kernel(each.number).takes_tuples] == [
        9,
        10,
        11,
    ]


def test_headers_may_come_through_the_readers_own(device, tmp_path):
    (tmp_path / "common.h").write_text('#include "shuffle.cuh"')
    path = copy(10, tmp_path, '"reduction.cuh"\n#include "shuffle.cuh"', '"common.h"')
    passing(device, path, op="argmax", n=1000)


def test_an_include_in_a_comment_is_not_one(tmp_path):
    path = copy(3, tmp_path, "#include", '/*\n#include "axes.cuh"\n*/\n#include')
    assert not open_kernel(path).takes_axes


def test_a_copy_of_an_early_stage_can_fuse_but_needs_an_index_for_argmax(device, tmp_path):
    passing(device, copy(3, tmp_path), op="min,max", n=1000)
    assert not run(device, copy(3, tmp_path), op="argmax", n=1000).ok


def test_grid_is_read_as_a_launch_line_spells_it(device):
    assert passing(device, 7, n=10_000, grid="3").passes[0].grid == 3
    resident = device.card.sms * device.card.resident_blocks(128)
    assert passing(device, 7, n=10_000, grid="Card").passes[0].grid == min(40, resident)
    with pytest.raises(ReducelabError, match="or card, not 'all'"):
        run(device, 7, grid="all")
