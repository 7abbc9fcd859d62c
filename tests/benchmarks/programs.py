"""Whole programs under `exec`: timing loops, and the memory that they take."""

from pathlib import Path

SCRIPT = Path(__file__).with_name("timing_loop.py")
PROGRAM = SCRIPT.with_suffix(".cu")
SPARE_MEGABYTES = 500


def timing_loops(bench):
    """a PyCUDA script that reduces 16M floats 500 times, over the same script with one turn"""

    def run(style, turns, log2_n=24):
        return bench.reducelab("exec", SCRIPT, "--", style, turns, log2_n, repeats=2)

    for style in ("identical", "cleared", "accumulating", "ping-pong", "copied", "In"):
        one, many = run(style, 1), run(style, 500)
        ratio, detail = (
            many.seconds / one.seconds,
            f"{many.seconds:.1f} s against {one.seconds:.1f} s",
        )
        if style in ("copied", "In"):  # the host's array must be read each turn, as on a card
            bench.figure(f"500 turns over one, {style}", f"{ratio:.2f}x", "", detail)
        else:
            bench.target(f"500 turns over one, {style}", ratio, most=2, detail=detail)
    allocated = 2 * 4 * 2**27 / 1e6  # on the host, and on the card
    for style in ("identical", "copied", "In"):
        used = run(style, 3, 27).megabytes
        share = (used - SPARE_MEGABYTES) / allocated
        detail = f"{used:.0f} MB for {allocated:.0f} MB"
        bench.target(f"memory less 500 MB over allocated, {style}", share, most=2, detail=detail)


def cuda_timing_loops(bench):
    """a CUDA program that reduces 16M floats 500 times, over the same program with one turn"""

    def run(memory, turns, log2_n=24):
        return bench.reducelab("exec", PROGRAM, "--", memory, turns, log2_n, repeats=2)

    for memory in ("device", "managed"):
        one, many = run(memory, 1), run(memory, 500)
        detail = f"{many.seconds:.1f} s against {one.seconds:.1f} s"
        ratio = many.seconds / one.seconds
        bench.target(f"500 turns over one, CUDA, {memory}", ratio, most=2, detail=detail)
