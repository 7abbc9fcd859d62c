"""The simulator's speed and memory, with all its checks on."""

import shutil
import time
import timeit
from functools import partial

import numpy as np

from reducelab.devices.choose import choose_device
from reducelab.harness import ladder
from reducelab.harness.settings import Settings
from tests.benchmarks import oclgrind
from tests.benchmarks.measuring import KERNELS, REPEATS
from tests.sim.running import run

ON_THE_SIMULATOR = ("--device", "sim", "--no-plot")

# Each size keeps Oclgrind busy for a few seconds, so that its start-up does not count against it.
UNLIKE_OURS = {
    "branches": 2**17,
    "addresses": 2**17,
    "in_place": 2**17,
    "atomics": 2**20,
    "bins": 2**19,
    "one_block": 2**19,
    "one_warp": 2**19,
    "one_thread": 2**19,
    "swap_per_block": 2**17,
}


def against_oclgrind(bench):
    """elements a second, whole command, over Oclgrind's with --data-races --uninitialized"""
    if not shutil.which("oclgrind-kernel"):
        bench.figure("not measured", "install Oclgrind (Debian: apt install oclgrind)")
        bench.missed.append("Oclgrind is not installed")
        return

    def compare(label, target, n, kernel, their_n, least, *source):
        theirs = oclgrind.elements_per_second(bench, KERNELS / f"{kernel}.cu", their_n)
        ours = (
            n / bench.reducelab("run", target, *(source or ("--n", n)), *ON_THE_SIMULATOR).seconds
        )
        detail = f"{ours / 1e6:.1f} M/s against {theirs / 1e3:.0f} k/s"
        bench.target(label, ours / theirs, least=least, detail=detail)

    compare("run 3 --n 2^25", 3, 2**25, "sequential", 2**17, 500)
    np.save(own := bench.folder / "own.npy", np.random.default_rng(0).random(2**25, np.float32))
    compare("run 3 --input, 2^25 floats", 3, 2**25, "sequential", 2**17, 2000, "--input", own)
    for name, their_n in UNLIKE_OURS.items():
        compare(f"run {name}.cu --n 2^24", KERNELS / f"{name}.cu", 2**24, name, their_n, 50)


def _nanoseconds_per_element(stage, **settings):
    times = []
    for _ in range(REPEATS + 1):  # the first compiles
        results = ladder.run([stage], Settings(**settings), choose_device("sim"))
        start = time.perf_counter()
        (result,) = results
        times.append(time.perf_counter() - start)
        assert result.ok
    return min(times) * 1e9 / result.n


def later_stages(bench):
    """time to generate, simulate and verify an element, over stage 1's, on 2^24 f32"""
    first = _nanoseconds_per_element(1, n=2**24)
    bench.figure("stage 1", "", "", f"{first:.1f} ns")
    cases = {
        "stage 8": (8, {"n": 2**24}),
        "stage 9": (9, {"n": 2**24}),
        "stage 10, sum": (10, {"n": 2**24}),
        "stage 10, argmax": (10, {"n": 2**24, "op": "argmax"}),
        "stage 10, var": (10, {"n": 2**24, "op": "var"}),
        "stage 10, sum,min,max": (10, {"n": 2**24, "op": "sum,min,max"}),
        "stage 11, 4 long rows": (11, {"shape": (4, 2**22), "axis": (1,)}),
        "stage 11, rows of 64": (11, {"shape": (2**18, 64), "axis": (1,)}),
        "stage 11, rows of 8": (11, {"shape": (2**21, 8), "axis": (1,)}),
        "stage 11, rows of 10": (11, {"shape": (2**24 // 10, 10), "axis": (1,)}),
        "stage 11, 4096 columns": (11, {"shape": (4096, 4096), "axis": (0,)}),
        "stage 11, 64 columns": (11, {"shape": (2**18, 64), "axis": (0,)}),
        "stage 11, axes 0 and 2 of 4": (11, {"shape": (128, 32, 128, 32), "axis": (0, 2)}),
    }
    for label, (stage, settings) in cases.items():
        each = _nanoseconds_per_element(stage, **settings)
        bench.target(label, each / first, most=2, detail=f"{each:.1f} ns")


def racy_twins(bench):
    """time to simulate a race in global memory, over its race-free twin's, on 2^21 threads"""
    tree = "for (int s = 128; s; s /= 2) { if (t < s) in[i] += in[i + s]; %s; }"
    twins = {
        "a tree with no barrier": (tree % "", tree % "__syncthreads()"),
        "a total with no atomic": ("*out += in[i];", "atomicAdd(out, in[i]);"),
    }

    def seconds(body):
        launch = partial(run, body, grid=8192, block=256, count=False)
        return min(timeit.repeat(launch, number=1, repeat=REPEATS + 1))  # the first compiles

    for label, (racy, safe) in twins.items():
        bench.target(label, seconds(racy) / seconds(safe), most=3)


def peak_memory(bench):
    """peak memory, against three times the input plus 500 MB"""
    cases = [(2**22, ("--n", "4M")), (40 * 2**20, ("--n", "40M"))]
    cases += [(40 * 2**20, ("--shape", f"{40 // row}M,{row}", "--axis", 1)) for row in (8, 2)]
    for n, arguments in cases:
        usage = bench.reducelab("run", *arguments, "--device", "sim", repeats=1)
        label = " ".join(map(str, ("run", *arguments)))
        bench.target(label, usage.megabytes, most=round(12 * n / 1e6 + 500), unit=" MB")
