from pathlib import Path
from xml.etree import ElementTree

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reducelab
from reducelab.compiler.cpp.source import source_from_text
from reducelab.report.pictures.captions import number

HOSTILE = "</script><script>document.title='run'</script><!-- $x$ ${title} \"'&lt;<img src=x>"
RACY = f"""__global__ void sum(const float* in, float* out, int n) {{
    out[0] = in[threadIdx.x]; // {HOSTILE}
}}
"""


def open_page(page, tmp_path, html):
    path = tmp_path / "page.html"
    path.write_text(html, encoding="utf-8")
    page.goto(path.as_uri())


def position(page):
    return page.locator("#position").inner_text()


def lit(page):
    return page.locator("#source [aria-current]").all_inner_texts()


def test_it_steps_by_button_key_and_slider(page, tmp_path):
    open_page(page, tmp_path, reducelab.trace(1, block=8).html())
    total = page.locator("#tree text", has_text="36").last
    assert position(page) == "1 / 10"
    assert "in[i]" in lit(page)[0]
    assert not total.is_visible()

    page.get_by_role("button", name="Forward").click()
    page.keyboard.press("ArrowRight")
    assert position(page) == "3 / 10"
    assert "__syncthreads" in lit(page)[0]
    page.get_by_role("slider").fill("4")
    assert "tile[t + s]" in lit(page)[0]
    assert "Threads 0, 2, 4, 6" in page.get_by_role("status").inner_text()
    assert "4 of 8 threads" in page.locator("#warps").inner_text()
    assert "Shared banks" in page.locator("#memory").inner_text()

    page.keyboard.press("ArrowLeft")  # on the slider, which must not move twice
    page.get_by_role("button", name="Back").click()
    assert position(page) == "2 / 10"
    page.keyboard.press("End")
    page.keyboard.press("ArrowRight")
    assert position(page) == "10 / 10"
    assert total.is_visible()


def test_it_plays_pauses_and_stops_at_the_end(page, tmp_path):
    page.clock.install(time=0)
    open_page(page, tmp_path, reducelab.trace(1, block=8).html())
    page.clock.pause_at(60_000)
    page.keyboard.press("Space")
    page.clock.run_for(2500)
    page.get_by_role("button", name="Pause").click()
    page.clock.run_for(5000)
    assert position(page) == "3 / 10"
    page.get_by_role("button", name="Play").click()
    page.clock.run_for(20_000)
    assert (position(page), page.locator("#play").inner_text()) == ("10 / 10", "Play")


def test_several_frames_size_themselves_and_step_alone(page, tmp_path):
    frames = (reducelab.trace(stage, block=32)._repr_html_() for stage in (3, 10))
    open_page(page, tmp_path, '<meta charset="utf-8">' + "".join(frames))
    first, second = page.frames[1:]
    second.get_by_role("button", name="Forward").click()
    assert (position(first)[:3], position(second)[:3]) == ("1 /", "2 /")
    for frame in (first, second):
        frame.wait_for_function("Math.abs(innerHeight - document.body.scrollHeight) <= 2")


@pytest.mark.parametrize(("scheme", "dark"), [("light", False), ("dark", True)])
def test_on_a_phone_in_each_theme(page, tmp_path, scheme, dark):
    page.set_viewport_size({"width": 375, "height": 700})
    page.emulate_media(color_scheme=scheme)
    open_page(page, tmp_path, reducelab.trace(11, predicate=False).html())
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    red = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"
    assert (page.evaluate(red) < 128) == dark


@pytest.mark.parametrize("framed", [False, True])
def test_source_and_file_names_stay_text(page, tmp_path, framed):
    name = "<b>$x$ \"&'<!--.cu"
    trace = reducelab.trace(source_from_text(RACY, Path(name)), block=8)
    open_page(
        page, tmp_path, '<meta charset="utf-8">' + trace._repr_html_() if framed else trace.html()
    )
    frame = page.frames[-1]
    assert frame.locator("h1").inner_text() == name
    assert HOSTILE in lit(frame)[0]
    assert frame.title() == f"{name}, step by step"
    assert (frame.locator("script").count(), frame.locator("img").count()) == (1, 0)
    frame.get_by_role("button", name="Forward").click()
    assert position(frame) == "2 / 2"


def test_and_in_still_pictures(tmp_path):
    trace = reducelab.trace(source_from_text(RACY, Path("$^^oops{$ <!--\x1b.cu")), block=8)
    shown = "".join(ElementTree.fromstring(trace.race().svg()).itertext())
    assert "$^^oops{$ <!--\\x1b.cu" in shown
    assert "</script>" in shown
    trace.race().save(tmp_path / "race.png")  # as mathematics, that name would not parse
    assert (tmp_path / "race.png").stat().st_size > 10_000


def test_a_students_values_keep_their_digits():
    assert "1000004, from 1000000 and 4" in reducelab.trace(3, block=2, values=[1e6, 4]).html()


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
@given(st.floats(-60_000, 60_000))
def test_a_value_in_a_picture_reads_back_as_itself(dtype, value):
    assert dtype(float(number(dtype(value)))) == dtype(value)


def test_with_no_conflict_the_banks_show_the_fold():
    assert "loads from" in reducelab.trace(3, block=128).banks().description


@pytest.mark.parametrize("framed", [False, True])
def test_a_fault_leads_to_its_picture_and_the_controls_stay_in_sight(page, tmp_path, framed):
    from playwright.sync_api import expect

    page.set_viewport_size({"width": 375, "height": 600})
    trace = reducelab.trace(11, predicate=False)
    around = '<!DOCTYPE html><meta charset="utf-8">{}<div style="height:2000px"></div>'
    open_page(page, tmp_path, around.format(trace._repr_html_()) if framed else trace.html())
    frame = page.frames[-1]
    picture = frame.locator("#findings svg").first
    expect(picture).not_to_be_in_viewport()
    frame.get_by_role("button", name="race").first.click()
    expect(picture).to_be_in_viewport()
    expect(frame.get_by_role("button", name="Forward")).to_be_in_viewport(ratio=1)


def test_the_arrow_keys_scroll_a_wide_tree_that_has_the_focus(page, tmp_path):
    page.set_viewport_size({"width": 375, "height": 700})
    open_page(page, tmp_path, reducelab.trace(3, block=32).html())
    page.locator("#tree").press("ArrowRight")
    page.wait_for_function("document.getElementById('tree').scrollLeft > 0")
    assert position(page).startswith("1 /")
