"""The built pages, from file:// in Chromium. The `page` fixture fails on a console error, a file
that is missing and a request that would leave the machine."""

import json
import re

import pytest

from reducelab.cli.app import COMMANDS
from tests.book.pages import BOOK, NOTEBOOKS, PAGES, anchors, leads_somewhere, source

PHONE = {"width": 360, "height": 740}


def visit(page, built, name):
    page.goto((built / f"{name}.html").as_uri())


@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_whole_and_fits_a_phone(built, page, name):
    page.set_viewport_size(PHONE)
    visit(page, built, name)

    links = page.evaluate("[...document.links].map(link => link.href)")
    local = {link for link in links if link.startswith("file:")}
    assert len(local) >= len(PAGES)
    assert [link for link in local if not leads_somewhere(link)] == []
    assert page.evaluate("[...document.images].filter(i => !i.naturalWidth || !i.alt).length") == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.locator(".notebook-link").count() == (name in NOTEBOOKS)


@pytest.mark.parametrize("name", PAGES)
def test_a_page_does_not_say_where_it_was_built(built, name):
    assert str(BOOK.parent) not in (built / f"{name}.html").read_text("utf-8")


@pytest.mark.parametrize("which", [0, -1], ids=["trace", "plot"])
def test_a_tap_enlarges_a_picture_and_not_the_page(built, page, which):
    page.set_viewport_size(PHONE)
    visit(page, built, "stages/07-cascade")
    picture = page.locator(".cell_output img").nth(which)
    assert picture.bounding_box()["width"] < PHONE["width"]
    picture.click()
    assert picture.bounding_box()["width"] > 2 * PHONE["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_the_stepper_steps(built, page):
    visit(page, built, "index")
    stepper = page.frame_locator("iframe")
    assert stepper.locator("#position").inner_text().startswith("1 /")
    first_line = stepper.locator("#source [aria-current]").inner_text()
    stepper.get_by_role("button", name="Forward").click()
    assert stepper.locator("#position").inner_text().startswith("2 /")
    assert stepper.locator("#source [aria-current]").inner_text() != first_line


def test_an_answer_is_folded_until_it_is_asked_for(built, page):
    visit(page, built, "stages/02-strided")
    solution = page.locator(".solution").first
    folded = solution.bounding_box()["height"]
    assert folded < 1.5 * solution.locator(".admonition-title").bounding_box()["height"]
    solution.locator(".admonition-title").click()
    page.wait_for_function(
        "([box, folded]) => box.offsetHeight > 1.5 * folded",
        arg=[solution.element_handle(), folded],
    )


def test_the_link_downloads_a_notebook(built, page):
    visit(page, built, "stages/03-sequential")
    with page.expect_download() as download:
        page.get_by_text("Download as a notebook").click()
    assert download.value.suggested_filename == "03-sequential.ipynb"
    assert json.loads(download.value.path().read_text("utf-8"))["nbformat"] == 4


def test_the_menu_opens_on_a_phone(built, page):
    page.set_viewport_size(PHONE)
    visit(page, built, "index")
    page.locator(".primary-toggle:visible").click()
    page.get_by_role("link", name="Stage 1: a tree").click(timeout=5000)
    page.wait_for_url("**/01-interleaved.html")


def test_every_command_is_in_the_reference(built):
    assert set(COMMANDS) <= anchors(built / "reference" / "commands.html")


def test_a_phone_is_told_of_hidden_columns_and_that_pictures_enlarge(built, page):
    page.set_viewport_size(PHONE)
    visit(page, built, "stages/09-peak")
    assert page.get_by_role("button", name="Enlarge the picture").first.is_visible()
    page.get_by_role("button", name="Scroll sideways for “9 peak”").wait_for()
    page.locator(".cue:visible + pre", has_text="no fault found").wait_for()


def copied(page, block):
    page.evaluate("document.addEventListener('copy', event => window.copied = event.target.value)")
    block.hover()
    block.locator("button.copybtn").click()
    return page.evaluate("window.copied")


def test_the_copy_button_copies_a_file_as_its_cell_writes_it(built, page):
    visit(page, built, "start/threads")
    written = re.search(r"(?ms)^%%writefile serial.cu\n(.*?)\n^```", source("start/threads"))[1]
    assert copied(page, page.locator(".file-name + div .highlight").first) == written


def test_the_copy_button_leaves_out_prompts(built, page):
    visit(page, built, "exercises")
    commands = copied(page, page.locator(".highlight", has_text="$ cd lab"))
    assert commands.splitlines()[:2] == ["reducelab exercise init lab", "cd lab"]


def test_a_listing_shows_the_line_that_its_picture_cites(built, page):
    visit(page, built, "stages/03-sequential")
    cited = re.search(r"line (\d+)", page.locator("img[alt*=banks]").get_attribute("alt"))[1]
    listing = page.locator(".cell_output pre").first.inner_text()
    assert re.search(rf"(?m)^ *{cited} .*tile\[t \+ s\]", listing)


def test_stage_2_has_a_stepper_that_shows_a_bank_conflict(built, page):
    visit(page, built, "stages/02-strided")
    stepper = page.frame_locator("iframe")
    stepper.locator("#slider").fill("2")
    assert "no conflict" in stepper.locator("#memory .now").inner_text()
    stepper.locator("#slider").fill("4")
    assert "2 turns: 1 conflict" in stepper.locator("#memory .now").inner_text()
