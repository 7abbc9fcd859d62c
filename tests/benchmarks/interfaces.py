"""Every command and Python function, cold and warm, on small input and ten times the default."""

import json
import sys

from tests.benchmarks.measuring import KERNELS

MINE = KERNELS / "sequential.cu"
SIZES = ("1000", "40M")
OPTIMIZED = {
    "a dot product": "sum(x * y)",
    "column sums": "sum(x, axis=0)",
    "softmax": "e = exp(x - max(x, axis=1)); y = e / sum(e, axis=1)",
    "sequential.cu": MINE,
}

# Each takes the size in place of {n}; one without it has a single size.
COMMANDS = [
    "--help",
    "list",
    "show 3 --diff",
    "doctor",
    "run --n {n} --device sim --save record.json",
    "run --n {n} --device sim --no-plot",
    "run 3 {mine} --n {n} --device sim --no-plot",
    "run 10 --op var --n {n} --device sim --no-plot",
    "plot record.json",
    "sweep --from 1000 --to {n} --device sim",
    "check {mine}",
    "explain {mine} --n {n}",
    "trace 2",
    "trace 2 -o tree.png",
    "tune --n {n} --device sim",
    "optimize sum(x*y) --n {n} --device sim",
    "exercise init course --solutions",
    "exercise list",
    "exercise check first_tree",
]
FUNCTIONS = [
    "reducelab.run(n='{n}', device='sim')",
    "reducelab.run(n='{n}', device='sim')._repr_html_()",
    "reducelab.sweep(sizes=['1000', '{n}'], device='sim')",
    "reducelab.check(mine)._repr_html_()",
    "reducelab.explain(mine, n='{n}')._repr_html_()",
    "reducelab.trace(2)._repr_html_()",
    "reducelab.show(3, diff=True)._repr_html_()",
    "reducelab.compare(reducelab.run(2, 3, n='{n}', device='sim'))",
    "reducelab.tune(n='{n}', device='sim')",
    "reducelab.optimize('sum(x * y)', n='{n}', device='sim')._repr_html_()",
    "reducelab.reduce(ones('{n}'), device='sim')",
    "reducelab.reduce(ones('{n}').reshape(-1, 40), 'argmax', 1, device='sim')",
    "magic.run_cell('check', mine.read_text())._repr_html_()",
]
UNMARKED = """
__global__ void k%d(float* out, const float* in, int n) {
    __shared__ float tile[%d];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    tile[t] = i < n ? in[i] : 0;
    for (int s = blockDim.x / 2; s > 0; s /= 2) {
        __syncthreads();
        if (t < s) tile[t] += tile[t + s];
    }
    if (t == 0) out[blockIdx.x] = tile[0];
}
"""
TIMER = """
import json, pathlib, sys, time
start = time.perf_counter()
import numpy, reducelab
from reducelab.harness.sizes import parse_size
mine, ones = pathlib.Path(sys.argv[2]), lambda n: numpy.ones(parse_size(n), "f4")
if "magic" in sys.argv[1]:
    from reducelab.cli import magic
times = []
for _ in range(2):
    eval(sys.argv[1])
    times.append(time.perf_counter() - start)
    start = time.perf_counter()
print(json.dumps(times))
"""


def check_against_run(bench):
    """check's time over the default run's, whole commands"""
    for cold in (False, True):
        run = bench.reducelab("run", "--device", "sim", cold=cold).seconds
        for name in ("sequential", "branches", "one_block"):
            check = bench.reducelab("check", KERNELS / f"{name}.cu", cold=cold).seconds
            label = f"check {name}.cu, {'cold' if cold else 'warm'}"
            bench.target(label, check / run, most=1, detail=f"{check:.2f} s against {run:.2f} s")


def many_kernels(bench):
    """check's time for a file of ten kernels over that for ten files of one, cold"""
    kernels = [UNMARKED % (k, 64 << k % 4) for k in range(10)]

    def seconds(name, text):
        (path := bench.folder / f"{name}.cu").write_text(text)
        return bench.reducelab("check", path, cold=True, repeats=1).seconds

    apart = sum(seconds(f"one{k}", text) for k, text in enumerate(kernels))
    together = seconds("ten", "".join(kernels))
    detail = f"{together:.2f} s against {apart:.2f} s"
    bench.target("ten kernels with no launch line", together / apart, most=1, detail=detail)


def optimize_against_run(bench):
    """optimize's time at 4M over the default run's, whole commands"""
    for cold in (False, True):
        run = bench.reducelab("run", "--device", "sim", cold=cold).seconds
        for name, target in OPTIMIZED.items():
            words = "optimize", target, "--n", "4M", "--device", "sim"
            seconds = bench.reducelab(*words, cold=cold, repeats=2 - cold).seconds
            label = f"optimize {name}, {'cold' if cold else 'warm'}"
            detail = f"{seconds:.2f} s against {run:.2f} s"
            bench.target(label, seconds / run, most=20, detail=detail)


def _table(bench, templates, cold_and_warm):
    print(" " * 46, *(f"{f'{n} {state}':>10}" for n in SIZES for state in ("cold", "warm")))
    for template in templates:
        timings = [cold_and_warm(template, n) for n in SIZES[: 1 + ("{n}" in template)]]
        label = template.replace("reducelab.", "").replace("._repr_html_()", ", shown")
        for noise in (" --device sim", ", device='sim'", " --save record.json"):
            label = label.replace(noise, "")
        cells = (f"{seconds:.2f}" for pair in timings for seconds in pair)
        bench.figure(label.format(n="N", mine="FILE"), *cells)


def commands(bench):
    """seconds for the whole command; cold has an empty compile cache"""

    def cold_and_warm(template, n):
        words = [word.format(n=n, mine=MINE) for word in template.split()]
        inside = words[0] == "exercise" and words[1] != "init"
        cwd = bench.folder / "course" if inside else None
        cold = bench.reducelab(*words, cwd=cwd, cold=True, repeats=1)
        return cold.seconds, bench.reducelab(*words, cwd=cwd, repeats=2).seconds

    _table(bench, COMMANDS, cold_and_warm)


def python_functions(bench):
    """seconds for the first call, imports and compiling included, and for the second"""

    def cold_and_warm(template, n):
        usage = bench.once(sys.executable, "-c", TIMER, template.format(n=n), MINE, cold=True)
        return json.loads(usage.output.splitlines()[-1])

    _table(bench, FUNCTIONS, cold_and_warm)
