"""Grading a class, against checking its files one at a time."""

import random

from tests.classroom.synthetic import ORDINARY, build_class

SAMPLE = 30


def _grade(bench, students):
    folder = bench.folder / f"class of {students}"
    files = build_class(folder, students)
    feedback = bench.folder / f"feedback for {students}"
    arguments = ("grade", folder, "--feedback", feedback, "--csv", "marks.csv", "--only", ORDINARY)
    usage = bench.reducelab(*arguments, cold=True, repeats=1)
    bench.figure(f"grade {students} students, {len(files):,} files", f"{usage.seconds:.1f} s")
    return files, usage


def grading(bench):
    """classes whose files all differ, with nothing remembered from an earlier run"""
    files, small = _grade(bench, 30)
    checks = [
        bench.reducelab("check", file, cold=True, repeats=1, statuses=(0, 1)).seconds
        for file in random.Random(0).sample(files, SAMPLE)
    ]
    each = sum(checks) / SAMPLE
    detail = f"check takes {each:.2f} s, over {SAMPLE} of the files"
    # 0.1.0, whose grader tried fewer inputs than `check`, took 0.15. Twice that is allowed.
    bench.target(
        "over one check a file", small.seconds / (each * len(files)), most=0.3, detail=detail
    )
    _, large = _grade(bench, 300)
    bench.target("time for 300 over time for 30", large.seconds / small.seconds, most=11)
    detail = f"{large.megabytes:.0f} MB against {small.megabytes:.0f} MB"
    bench.target(
        "memory for 300 over memory for 30",
        large.megabytes / small.megabytes,
        most=1.1,
        detail=detail,
    )
