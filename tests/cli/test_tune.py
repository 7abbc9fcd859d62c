import json
from dataclasses import replace

import pytest

import reducelab
from reducelab.devices.card import load_card
from reducelab.devices.simulated import SimulatedDevice
from reducelab.formula.dtypes import DTYPES
from reducelab.formula.ops import find_op
from reducelab.harness.case import contiguous
from reducelab.optimize import stored_tunings
from reducelab.optimize.defaults import Choice

SMALL = ("--n", "64K", "--device", "sim")
CARD, SUM = load_card("t4"), find_op("sum", DTYPES["f32"])


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.setattr(stored_tunings, "user_config_path", lambda *_, **__: tmp_path / "config")
    return stored_tunings.path_for(CARD)


def test_the_model_ranks_verified_candidates_and_stores_nothing(cli, stored, tmp_path):
    run = cli("tune", *SMALL, "--json", "--plot", tmp_path / "space.svg")
    document = run.json
    times = [each["time_us"] for each in document["results"]]
    assert (run.status, document["timing"], document["stage"]) == (0, "modelled", 9)
    assert all(each["ok"] for each in document["results"])
    for knob in ("block", "loads", "grid"):
        assert len({each[knob] for each in document["results"]}) > 2
    assert document["best"]["time_us"] <= 1.02 * min(times) < max(times)
    assert (tmp_path / "space.svg").exists()
    assert document["stored"] is None
    assert not stored.parent.exists()


@pytest.mark.parametrize(("shape", "axis"), [("300,64", 1), ("300,64", 0), ("3,1", 1)])
def test_along_axes_it_searches_the_split(shape, axis):
    tuning = reducelab.tune(shape=shape, axis=axis, device="sim")
    assert tuning.ok
    assert len({each.choice.factor for each in tuning.search.candidates}) > 2 or shape == "3,1"
    assert "factor" in repr(tuning)
    assert max(map(len, repr(tuning).splitlines())) <= 80


def test_a_wrong_candidate_cannot_win(cli, monkeypatch):
    real = SimulatedDevice.run

    def lose_elements(device, launches, progress=None):
        (launch,) = launches
        source, out, n = launch.arguments
        n = n // 2 if launch.block[0] == 512 else n
        return real(device, [replace(launch, arguments=(source, out, n))], progress)

    monkeypatch.setattr(SimulatedDevice, "run", lose_elements)
    run = cli("tune", *SMALL, "--no-plot")
    assert run.status == 1
    assert "WRONG" in run.out
    assert "512" not in next(line for line in run.out.splitlines() if " chosen" in line).split()[:2]


def test_ctrl_c_keeps_what_had_finished(cli, monkeypatch, tmp_path):
    real, timed = SimulatedDevice.time, []

    def interrupt_the_fourth(*arguments):
        if len(timed) == 3:
            raise KeyboardInterrupt
        timed.append(real(*arguments))
        return timed[-1]

    monkeypatch.setattr(SimulatedDevice, "time", interrupt_the_fourth)
    run = cli("tune", *SMALL, "--save", tmp_path / "tune.json")
    assert (run.status, "Tried 3 choices" in run.out) == (130, True)
    assert len(json.loads((tmp_path / "tune.json").read_text())["results"]) == 3


@pytest.mark.parametrize("words", ["--n 0", "--shape 4,4 --axis 2", "--op median", "--n 2^45"])
def test_bad_usage(cli, words):
    run = cli("tune", *words.split())
    assert (run.status, len(run.err.splitlines())) == (2, 1)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:40],
        lambda text: "[]",
        lambda text: "[" * 100_000,
        lambda text: text.replace('"schema": 1', '"schema": 2'),
        lambda text: text.replace("128", "96"),
        lambda text: text.replace('"grid": 7', '"grid": 0'),
        lambda text: text.replace('"loads": 2', '"loads": "2"'),
    ],
)
def test_a_damaged_file_is_as_good_as_none(stored, damage):
    layout, choice = contiguous(SUM, (5000,)), Choice(128, 2, 7, 128)
    stored.parent.mkdir(parents=True)
    stored.write_text(stored_tunings.with_winner(CARD, stored_tunings.key_for(SUM, layout), choice))
    assert stored_tunings.look_up(CARD, SUM, contiguous(SUM, (8192,))) == choice
    assert stored_tunings.look_up(CARD, SUM, contiguous(SUM, (8193,))) is None
    stored.write_text(damage(stored.read_text()))
    assert stored_tunings.look_up(CARD, SUM, layout) is None


def test_a_measured_winner_is_stored_for_that_card_and_reduce_uses_it(standin, tmp_path):
    home = {"XDG_CONFIG_HOME": str(tmp_path)}
    document = standin.reducelab("tune", "--n", "1K", "--json", "--no-plot", env=home).json()
    (path,) = tmp_path.glob("reducelab/tuned/*")
    assert (document["timing"], document["stored"]) == ("measured", str(path))
    assert path.name.startswith("stand-in")
    winners = json.loads(path.read_text())
    (winner,) = winners["winners"].values()
    assert winner.items() <= document["best"].items()

    winner["grid"] = 3  # which no default would choose
    path.write_text(json.dumps(winners))
    run = standin.python(
        "import reducelab as r, numpy; print(r.reduce(numpy.ones(999, 'f')))", env=home
    )
    assert run.json() == 999
    assert [call["grid"] for call in run.calls if call["call"] == "reduce"] == [[3, 1, 1]]
