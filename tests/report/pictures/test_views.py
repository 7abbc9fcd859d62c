import base64
import re
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread

import reducelab
from reducelab.errors import ReducelabError
from reducelab.report.pictures import memory
from reducelab.report.pictures.captions import listed, number
from reducelab.report.pictures.scene import Box
from reducelab.sim.observers.trace.record import Request, Store


def texts(drawing):
    root = ElementTree.fromstring(drawing.svg())
    return [each.text for each in root.iter("{http://www.w3.org/2000/svg}text")]


def boxes(drawing, *styles):
    shapes = [shape for layer in drawing.scene.layers.values() for shape in layer]
    return [shape for shape in shapes if isinstance(shape, Box) and shape.style in styles]


def test_the_tree_shows_every_partial_sum():
    shown = texts(reducelab.trace(3, values=[100, 200, 300, 400, 1, 2, 3, 4]).tree())
    assert {"101", "202", "303", "404", "606", "1010", "out[0]"} <= set(shown)


@pytest.mark.parametrize("stage", range(1, 12))
def test_no_slot_hides_another_or_leaves_the_picture(stage):
    drawing = reducelab.trace(stage, block=32).tree()
    slots = boxes(drawing, "global", "shared", "register", "unused", "result", "thread")
    assert all(b.x + b.width <= drawing.scene.width for b in slots)
    assert all(b.y + b.height <= drawing.scene.height for b in slots)
    for a, b in combinations(slots, 2):
        apart_x = a.x + a.width <= b.x or b.x + b.width <= a.x
        assert apart_x or a.y + a.height <= b.y or b.y + b.height <= a.y


def test_warps_tell_scattered_threads_from_packed_ones():
    scattered, packed = (reducelab.trace(stage).warps(step=4) for stage in (1, 3))
    assert scattered.description.endswith("32 of 64 threads, in 2 warps; 2 divergent.")
    assert packed.description.endswith("32 of 64 threads, in 1 warp; none divergent.")
    assert len(boxes(scattered, "waste")) - len(boxes(packed, "waste")) == 32
    assert "Nsight" in " ".join(texts(scattered))


def test_banks_show_the_worst_conflict():
    strided, sequential = (reducelab.trace(stage, block=128).banks() for stage in (2, 3))
    assert (texts(strided).count("conflict"), texts(sequential).count("conflict")) == (3, 0)
    assert "in 4 turns: 3 conflicts" in strided.description


@given(
    st.sampled_from([1, 4, 8, 16]),
    st.dictionaries(st.integers(32, 63), st.integers(0, 200), min_size=1),
)
def test_the_turns_drawn_are_the_turns_counted(size, slots):
    threads = sorted(slots)
    store = Store("tile", "shared", np.dtype(f"V{size}"), 4096)
    request = Request("load", 1, store, threads, [slots[t] * size for t in threads], size)
    turns = memory.turns(request)
    assert len(turns) == request.wavefronts
    assert sum(conflict for conflict, _ in turns) == request.conflicts


def test_sectors_show_what_is_wasted():
    assert "4 sectors: it uses 128 of the 128 bytes" in reducelab.trace(3).sectors().description
    short_rows = reducelab.trace(11, shape=(32, 8), axis=1, factor=32, block=32)
    assert "1 sector" in short_rows.sectors(step=1).description
    assert "uses 4 of the 32 bytes" in reducelab.trace(3, block=8).sectors(step=10).description


def test_a_race_names_both_threads():
    trace = reducelab.trace(11, predicate=False)
    shown = texts(trace.race())
    for access in trace.findings[0].details["accesses"]:
        assert f"Thread {access['thread']}" in shown
    assert shown.count("writes") == 2


@pytest.mark.parametrize(
    ("view", "arguments", "complaint"),
    [("race", (), "no race"), ("banks", (1,), "try step 2, 4"), ("warps", (99,), "no step 99")],
)
def test_a_view_with_nothing_to_show(view, arguments, complaint):
    with pytest.raises(ReducelabError, match=complaint):
        getattr(reducelab.trace(1, block=8), view)(*arguments)


def test_one_picture_in_each_format(tmp_path):
    drawing = reducelab.trace(1, block=8).tree()
    for name in ("a.svg", "a.PNG", "a.pdf"):
        drawing.save(tmp_path / name)
    embedded = re.search('base64,([^"]+)', drawing._repr_html_())[1]
    assert (tmp_path / "a.svg").read_bytes() == base64.b64decode(embedded)
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    pixels = imread(tmp_path / "a.PNG")
    (result,) = boxes(drawing, "result")
    scale = pixels.shape[1] / drawing.scene.width
    assert pixels[int((result.y + 3) * scale), int((result.x + 3) * scale), :3].max() < 0.2


def test_wording():
    values = np.array([3, -0.5, np.inf, np.nan, 1.234e9], np.float32)
    assert list(map(number, values)) == ["3", "-0.5", "∞", "nan", "1234000000"]
    assert [listed(range(0, 64, gap)) for gap in (1, 4, 32)] == ["0–63", "0, 4, …, 60", "0, 32"]
