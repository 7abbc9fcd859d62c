"""Set Nsight Compute's counters for every stage beside the simulator's, and save both.

They need not be equal: the simulator counts PTX, and the card the machine code made from it.
"""

import csv
import json
import subprocess
import sys
from pathlib import Path

from reducelab.devices.choose import choose_device
from reducelab.sim.outcome import NSIGHT_METRICS
from tools.launch_once import launch_stages

METRICS = {metric: name for name, metric in NSIGHT_METRICS.items()}


def profile(log: Path) -> list[dict[str, int]]:
    """Each launch's counters, in order."""
    command = ["ncu", "--clock-control", "none", "--csv", "--print-units", "base"]
    # The section defines the derived metric, which the raw page prints beside the others.
    command += ["--section", "SourceCounters", "--page", "raw"]
    named = (name for name in METRICS if not name.startswith("derived__"))
    command += ["--metrics", ",".join(named), "--log-file", str(log)]
    subprocess.run([*command, sys.executable, "-m", "tools.launch_once"], check=True)
    # The log also holds the profiler's own messages, which are not quoted.
    table = (line for line in log.read_text("utf-8").splitlines() if line.startswith('"'))
    return [
        # A metric with a value for each instruction lists those in brackets, after their sum.
        {ours: int(float(row[name].split()[0].replace(",", ""))) for name, ours in METRICS.items()}
        for row in csv.DictReader(table)
        if row["ID"]  # the second row holds the units
    ]


def main(out: Path) -> None:
    measured = profile(out / "nsight.csv")
    simulator = choose_device("sim", choose_device("gpu").card)
    simulated = [
        (name, number, outcome.counters)
        for name, done in launch_stages(simulator).items()
        for number, outcome in enumerate(done.outcomes, 1)
    ]
    rows: list[dict[str, object]] = [
        {"stage": name, "pass": number, "counter": key, "measured": count, "simulated": ours[key]}
        for (name, number, ours), theirs in zip(simulated, measured, strict=True)
        for key, count in theirs.items()
    ]
    (out / "nsight.json").write_text(json.dumps(rows, indent=2))
    line = "{stage:<13}{pass:>5}  {counter:<22}{measured:>10}{simulated:>11}"
    print(line.format_map({key: key for key in rows[0]}), *map(line.format_map, rows), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
