"""Long loops in few threads, with all the simulator's checks on."""

import shutil
import time

import numpy as np

from reducelab.compiler.ptx import compile_ptx
from reducelab.compiler.unit import Unit
from reducelab.devices.choose import choose_device
from reducelab.devices.protocol import Launch
from tests.benchmarks import oclgrind

OURS, THEIRS = 2**22, 2**17
KERNEL = """// reducelab: block={threads} grid=1
extern "C" __global__ void reduce(const float* in, float* out, unsigned n) {{
    unsigned t = threadIdx.x, count = 0, at = 0;
    float s = 0, c = 0, m = -1e30f;
    {loops}
    out[t] = s + c + m + at;
}}"""
STRIDED = "for (unsigned i = t; i < n; i += blockDim.x)"
OWN_ROW = "for (unsigned i = t * (n / blockDim.x); i < (t + 1) * (n / blockDim.x); i++)"
LOOPS = {
    "sum": ["s += x;"],
    "max": ["m = fmaxf(m, x);"],
    "argmax": ["if (x > m) { m = x; at = i; }"],
    "dot product": ["s += x * in[n - 1 - i];"],
    "Welford": ["float d = x - c; c += d / ++count; s += d * (x - c);"],
    "Kahan": ["float y = x - c, u = s + y; c = (u - s) - y; s = u;"],
    "softmax": ["m = fmaxf(m, x);", "s += expf(x - m);", "out[i] = expf(x - m) / s;"],
}
SHAPES = {"one thread": (1, STRIDED), "one warp": (32, STRIDED), "256 rows": (256, OWN_ROW)}


def against_oclgrind(bench):
    """elements a second in one launch on normal floats, over Oclgrind's"""
    if not shutil.which("oclgrind-kernel"):
        return bench.figure("not measured", "install Oclgrind (Debian: apt install oclgrind)")
    device, path = choose_device("sim"), bench.folder / "loop.cu"
    source = device.upload(np.random.default_rng(0).standard_normal(OURS, np.float32), "in")
    for name, bodies in LOOPS.items():
        for shape, (threads, head) in SHAPES.items():
            loops = "".join(f"{head} {{ float x = in[i]; {body} }}" for body in bodies)
            if name == "softmax":
                loops += "return;"
            path.write_text(KERNEL.format(threads=threads, loops=loops))
            theirs = oclgrind.elements_per_second(bench, path, THEIRS, outputs=THEIRS)
            unit, out = Unit(path.read_text(), path), device.allocate(4 * OURS, "out")
            compile_ptx(unit)  # into the cache
            arguments = source.pointer, out.pointer, np.uint32(OURS)
            start = time.perf_counter()
            (outcome,) = device.run([Launch(unit, (1, 1, 1), (threads, 1, 1), arguments)])
            ours = OURS / (time.perf_counter() - start)
            assert not outcome.findings, outcome.findings
            device.free(out)
            detail = f"{ours / 1e6:.1f} M/s against {theirs / 1e3:.0f} k/s"
            bench.target(f"{name}, {shape}", ours / theirs, least=50, detail=detail)
