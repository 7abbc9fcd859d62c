"""`make bench [ARGS="section ..."]`. Every target is a ratio of two timings from this one run."""

import argparse
import json
import platform
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import classroom, interfaces, loops, programs, simulator
from tests.benchmarks.measuring import Bench, processor

# A child starts with its parent's peak memory, so the section that grows this process comes last.
SECTIONS = {
    "oclgrind": simulator.against_oclgrind,
    "memory": simulator.peak_memory,
    "check": interfaces.check_against_run,
    "kernels": interfaces.many_kernels,
    "optimize": interfaces.optimize_against_run,
    "commands": interfaces.commands,
    "python": interfaces.python_functions,
    "grading": classroom.grading,
    "races": simulator.racy_twins,
    "loops": loops.against_oclgrind,
    "programs": programs.timing_loops,
    "cuda-programs": programs.cuda_timing_loops,
    "stages": simulator.later_stages,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    parser.add_argument("--save", type=Path, help="write the figures as JSON, for the book")
    options = parser.parse_args()
    names = options.sections
    if unknown := [name for name in names if name not in SECTIONS]:
        sys.exit(f"There is no section {unknown[0]!r}. Choose from: {', '.join(SECTIONS)}.")
    record = {"machine": f"{processor()}, with Python {platform.python_version()}"}
    print(f"Measured on {record['machine']}.")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        for name in (name for name in SECTIONS if name in (names or SECTIONS)):
            print(f"\n{name}: {SECTIONS[name].__doc__}", flush=True)
            record[name] = bench.rows = []
            SECTIONS[name](bench)
    if options.save:
        options.save.write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", "utf-8")
    print(f"\n{len(bench.missed)} targets missed", *bench.missed, sep="\n  ")
    return bool(bench.missed)


sys.exit(main())
