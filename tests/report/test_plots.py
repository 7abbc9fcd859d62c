from dataclasses import replace

import pytest
from matplotlib.text import Text

from reducelab.errors import ReducelabError
from reducelab.harness.records import DeviceFacts, Record, Result
from reducelab.report.plots import plot_records
from reducelab.report.style import picture_bytes
from tests.report.samples import ladder, record, result, sweep, wrong


def texts(picture):
    return [text.get_text() for text in picture.figure.findobj(Text)]


def test_a_ladder_shows_bandwidth_the_peak_and_the_paper():
    picture = plot_records([record(*ladder(), wrong())])
    bandwidth, _ = picture.figure.axes
    assert [bar.get_width() for bar in bandwidth.patches] == [*(r.gbps for r in ladder()), 0]
    shown = texts(picture)
    assert {"peak 320 GB/s", "T4, modelled, cold cache", "30.1×", "✗ wrong: race"} <= set(shown)
    assert any(text.startswith("G80, published") for text in shown)


def test_the_papers_speed_ups_start_from_the_same_stage_as_ours():
    assert f"{1722 / 268:.2f}×" in texts(plot_records([record(result(3), result(7, 50.0))]))


def test_the_paper_is_left_out_when_it_has_no_such_baseline():
    shown = texts(plot_records([record(result(None), result(3), result(7))]))
    assert not any("G80" in text for text in shown)


def test_records_of_one_card_are_told_apart():
    same = record(*ladder())
    assert "T4, modelled, cold cache (b.json)" in texts(
        plot_records([same, same], ["a.json", "b.json"])
    )
    other = record(*(replace(each, dtype="f64") for each in ladder()))
    assert any("cold cache: sum of 4,194,304 f64" in t for t in texts(plot_records([same, other])))


def test_the_title_covers_every_kernels_job():
    picture = plot_records([record(result(), result(None, dtype="i32", block=256))])
    assert picture.figure.get_suptitle().endswith("f32 or i32, blocks of 128 or 256")


def test_sweeps_are_log_log_and_side_by_side():
    picture = plot_records([record(*sweep()), record(*sweep(0.1), card="H100", timing="measured")])
    assert [(axes.get_xscale(), axes.get_yscale()) for axes in picture.figure.axes] == [
        ("log", "log")
    ] * 2
    assert {"T4, modelled, cold cache", "H100, measured, cold cache"} <= set(texts(picture))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "results",
    [
        [wrong()],
        [result(1, n=0), result(2, n=0)],
        [wrong(0), wrong(5)],
        [result(None, name=r"$\frac{$归约.cu"), result(None, name="_" * 300)],
    ],
    ids=["nothing right", "empty input", "wrong sweep", "awkward names"],
)
def test_awkward_records_draw_without_a_warning(results):
    figure = plot_records([record(*results, peak=None)]).figure
    assert picture_bytes(figure, dpi=30).startswith(b"\x89PNG")


@pytest.mark.parametrize(("name", "start"), [("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")])
def test_the_suffix_chooses_the_format(tmp_path, name, start):
    plot_records([record(result())]).save(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize("records", [[], [record()], [record(result())] * 7])
def test_what_cannot_be_plotted_is_refused(records):
    with pytest.raises(ReducelabError):
        plot_records(records)


@pytest.mark.parametrize("share", [0.3, 0.6, 0.75, 0.9, 0.99])
def test_the_peaks_line_crosses_no_label(share):
    peak = 320
    results = [
        Result(stage, "tree", 2**22, "f32", "sum", 128, ok=True, time_us=1, gbps=share * peak)
        for stage in (1, 2)
    ]
    record = Record(DeviceFacts("sim", "T4", bandwidth_gbs=peak), "modelled", results)
    figure = plot_records([record]).figure
    figure.draw_without_rendering()
    axes = figure.axes[0]
    line = axes.transData.transform((peak, 0))[0]
    labels = [text.get_window_extent() for text in axes.texts if "%" in text.get_text()]
    assert len(labels) == 2
    assert not any(label.x0 <= line <= label.x1 for label in labels)
