"""`make gpu-report`: everything that needs a real card, in one run of under ten minutes.

Each step's records and output go into one archive, which is saved again after every step. A failed
step stops no other. To add one, add a line to `steps`.
"""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path

from reducelab.devices.choose import choose_device
from reducelab.errors import ReducelabError

ROOT = Path(__file__).parents[1]
BUDGET_SECONDS = 540
SECONDS_TO_SAVE = 3
PAPER = "1 2 3 4 5 6 7"
HEADLINES = ("ladder", "bench")


@dataclass(frozen=True)
class ReportStep:
    name: str
    seconds: float
    """Its share of the budget. It also gets whatever the steps before it did not use."""
    command: list[str]
    needs: str | None = None
    """A program without which the step is skipped."""


@dataclass(frozen=True)
class Ending:
    step: str
    status: str
    seconds: float = 0.0

    @property
    def failed(self) -> bool:
        return not self.status.startswith(("ok", "skipped"))


def steps(out: Path, small: bool) -> list[ReportStep]:
    """The ladder and the benchmark come first, in case the machine is lost."""

    def python(words: str) -> list[str]:
        return [sys.executable, "-m", *words.split()]

    def measure(name: str, seconds: float, words: str) -> ReportStep:
        device = [] if words.startswith("bench") else ["--device", "gpu"]
        files = ["--save", f"{out / name}.json", "--plot", f"{out / name}.png"]
        return ReportStep(name, seconds, [*python(f"reducelab {words}"), *device, *files])

    def sanitize(tool: str) -> ReportStep:
        sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
        return ReportStep(tool, 10, [*sanitizer, *python("tools.launch_once")], sanitizer[0])

    usual, large, rows = ("1K", "2K", 4) if small else ("4M", "128M", 128)
    long_row, largest = (1000, "4K") if small else (73728, "128M")
    parallel = " --numprocesses 12" if find_spec("xdist") and not small else ""
    return [
        measure("ladder", 35, f"run {PAPER} --n {usual}"),
        measure("bench", 220, f"bench --to {'1K' if small else '1G'}"),
        measure("all-stages", 35, f"run {PAPER} 8 9 10 11 --n {large} --block 256"),
        measure("sweep", 25, f"sweep 1 4 7 9 --to {largest}"),
        measure("argmax", 8, f"run 9 10 --op argmax --n {usual}"),
        measure("variance", 8, f"run 9 10 --op var --n {usual}"),
        measure("long-rows", 8, f"run 11 --shape {rows},{long_row} --axis 1"),
        measure("short-rows", 8, f"run 11 --shape {long_row},32 --axis 1"),
        measure("columns", 8, f"run 11 --shape {long_row},{rows} --axis 0"),
        measure("two-axes", 8, f"run 11 --shape {rows},24,{rows},24 --axis 0,2"),
        # A report leaves the user's own stored tunings as they were.
        measure("tune", 30, f"tune --n {large} --no-store"),
        *map(sanitize, ("memcheck", "racecheck", "synccheck")),
        ReportStep("nsight", 35, [*python("tools.nsight"), str(out)], "ncu"),
        ReportStep("doctor", 7, python("reducelab doctor")),
        ReportStep("tests", 75, [*python(f"pytest -q -m device{parallel}"), *device_tests()]),
    ]


def device_tests() -> list[str]:
    """Only these are collected, as other tests import packages that the GPU machine may lack."""
    takes_device = re.compile(r"def test_\w+\([^)]*\bdevice\b|mark\.device")
    files = sorted(ROOT.glob("tests/**/test_*.py"))
    return [str(file) for file in files if takes_device.search(file.read_text("utf-8"))]


def run_step(step: ReportStep, out: Path, seconds: float) -> Ending:
    if step.needs and not shutil.which(step.needs):
        return Ending(step.name, f"skipped: {step.needs} is not installed")
    if seconds <= 0:
        return Ending(step.name, "not run: the report's time ran out")
    start = time.monotonic()
    with (out / f"{step.name}.txt").open("wb") as log:
        # In a process group of its own, so that a time-out also ends whatever it started.
        process = subprocess.Popen(step.command, cwd=ROOT, stdout=log, stderr=log, process_group=0)
        try:
            code = process.wait(seconds)
            status = f"failed with status {code}" if code else "ok"
        except subprocess.TimeoutExpired:
            status = "timed out"
        finally:
            # An interrupted command saves what it had finished.
            for sent in (signal.SIGINT, signal.SIGKILL):
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, sent)
                    process.wait(SECONDS_TO_SAVE)
    return Ending(step.name, status, round(time.monotonic() - start, 1))


def run_steps(
    chosen: list[ReportStep], out: Path, seconds: float, save: Callable[[], object]
) -> list[Ending]:
    """Steps that an earlier call ran into `out` keep their endings."""
    deadline, index = time.monotonic() + seconds, out / "steps.json"
    saved = (
        {each["step"]: each for each in json.loads(index.read_bytes())} if index.exists() else {}
    )
    scale = min(1, seconds / sum(step.seconds for step in chosen))
    endings = []
    for number, step in enumerate(chosen):
        for stale in out.glob(f"{step.name}.*"):
            stale.unlink()
        for_later = scale * sum(later.seconds for later in chosen[number + 1 :])
        endings.append(ending := run_step(step, out, deadline - time.monotonic() - for_later))
        print(f"{ending.step:<14}{ending.seconds:>6.1f} s  {ending.status}", flush=True)
        saved[step.name] = asdict(ending)
        index.write_text(json.dumps(list(saved.values()), indent=2))
        save()
    return endings


def save_archive(out: Path, archive: Path) -> None:
    """Renamed into place, so that being killed never leaves half an archive."""
    partial = shutil.make_archive(str(archive.with_suffix(".partial")), "zip", out)
    Path(partial).replace(archive)


def print_headlines(out: Path, endings: list[Ending]) -> None:
    for ending in sorted(endings, key=lambda each: each.step in HEADLINES):
        log = out / f"{ending.step}.txt"
        if log.exists() and (ending.failed or ending.step in HEADLINES):
            lines = log.read_text("utf-8", errors="replace").splitlines()
            print(f"\n== {ending.step} ==", *(lines[-10:] if ending.failed else lines), sep="\n")


def main() -> int:
    parser = argparse.ArgumentParser(prog="make gpu-report", description=__doc__)
    parser.add_argument("only", nargs="*", help="run only these steps")
    parser.add_argument("--out", type=Path, help="the archive's folder (default: records/)")
    parser.add_argument("--seconds", type=float, default=BUDGET_SECONDS, help="for all the steps")
    parser.add_argument("--small", action="store_true", help="tiny inputs, to try the report out")
    options = parser.parse_args()
    try:
        card = choose_device("gpu").card
    except ReducelabError as error:
        parser.exit(2, f"{error}\n")
    name = "-".join(re.findall(r"[a-z0-9]+", card.name.lower().removeprefix("nvidia")))
    archive = (options.out or ROOT / "records").resolve() / f"{name}.zip"

    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "report")
        table = {step.name: step for step in steps(out, options.small)}
        if unknown := set(options.only) - set(table):
            parser.error(f"there is no step {min(unknown)}: choose from {', '.join(table)}")
        out.mkdir()
        archive.parent.mkdir(parents=True, exist_ok=True)
        if archive.exists():  # so that a report can be made in several short calls
            shutil.unpack_archive(archive, out)
        print(f"{card.name}: saving to {archive}", flush=True)
        os.environ.setdefault("REDUCELAB_TEST_HOME", folder)
        os.environ["REDUCELAB_TEST_DEVICE"] = "gpu"
        chosen = [table[name] for name in options.only or table]
        endings = run_steps(chosen, out, options.seconds, lambda: save_archive(out, archive))
        print_headlines(out, endings)
    return int(any(ending.failed for ending in endings))


if __name__ == "__main__":
    sys.exit(main())
