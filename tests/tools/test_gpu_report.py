import json
import os
import sys
import zipfile

import pytest

from tests.devices.standin.launcher import ROOT
from tools.gpu_report import BUDGET_SECONDS, ReportStep, run_steps, steps

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the report needs a POSIX system")

# Runs the program as Nsight Compute would, and claims 1,024 sectors for each of its launches.
NCU = f"""#!{sys.executable}
import csv, json, os, subprocess, sys
words = sys.argv[1:]
assert words[:2] == ["--clock-control", "none"]
at = words.index("--log-file")
subprocess.run(words[at + 2 :], check=True)
calls = json.loads(open(os.environ["STANDIN_LOG"]).readlines()[-1])["calls"]
metrics = words[words.index("--metrics") + 1].split(",")
assert "memory_l1_wavefronts_shared" in metrics
metrics.append("derived__memory_l1_wavefronts_shared_excessive")
with open(words[at + 1], "w") as log:
    print("==PROF== Connected", file=log)
    table = csv.writer(log, quoting=csv.QUOTE_ALL)
    table.writerows([["ID", *metrics], ["", *("unit" for _ in metrics)]])
    for number, _ in enumerate(call for call in calls if "grid" in call):
        table.writerow([number, *("1,024" for _ in metrics)])
"""


def python(code):
    return [sys.executable, "-c", code]


def test_a_failed_step_stops_no_other_and_each_is_saved(tmp_path):
    chosen = [
        ReportStep("hangs", 0.2, python("import time; time.sleep(600)")),
        ReportStep("fails", 60, python("raise SystemExit(3)")),
        ReportStep("absent", 60, ["no-such-tool"], needs="no-such-tool"),
        ReportStep("works", 60, python("print('measured')")),
    ]
    saves = []

    def save():
        saves.append([each["status"] for each in json.loads((tmp_path / "steps.json").read_text())])

    endings = run_steps(chosen, tmp_path, 180.2, save)
    assert [ending.failed for ending in endings] == [True, True, False, False]
    assert list(map(len, saves)) == [1, 2, 3, 4]
    assert saves[1] == ["timed out", "failed with status 3"]
    assert (tmp_path / "works.txt").read_text() == "measured\n"


def test_the_steps_fit_the_budget_and_the_headlines_come_first(tmp_path):
    table = steps(tmp_path, small=False)
    assert sum(step.seconds for step in table) <= BUDGET_SECONDS
    assert [step.name for step in table[:2]] == ["ladder", "bench"]


def test_make_saves_the_records_and_fails_with_a_step(standin, tmp_path):
    tools, out = tmp_path / "bin", tmp_path / "my records"
    tools.mkdir()
    for name, script in {"ncu": NCU, "compute-sanitizer": "#!/bin/sh\nexit 1\n"}.items():
        (tools / name).write_text(script)
        (tools / name).chmod(0o755)
    command = ["make", "gpu-report", f"PYTHON={sys.executable}", f"RECORDS={out}"]
    command.append("ARGS=--small memcheck ladder nsight")
    run = standin.run(command, cwd=ROOT, env={"PATH": f"{tools}:{os.environ['PATH']}"})

    assert run.returncode
    assert "7 cascade" in run.stdout
    (archive,) = out.iterdir()
    with zipfile.ZipFile(archive) as files:
        files.extractall(out)
    statuses = [each["status"] for each in json.loads((out / "steps.json").read_text())]
    assert statuses == ["failed with status 1", "ok", "ok"]
    record = json.loads((out / "ladder.json").read_text())
    assert (record["timing"], record["results"][0]["ok"]) == ("measured", True)
    compared = json.loads((out / "nsight.json").read_text())
    assert len({row["stage"] for row in compared}) == 11
    sectors = next(row for row in compared if row["counter"] == "global_load_sectors")
    assert (sectors["measured"], sectors["simulated"]) == (1024, -(-20_003 // 8))
