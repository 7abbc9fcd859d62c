"""Run a few lines of CUDA on the simulator."""

from pathlib import Path

import numpy as np

from reducelab.compiler.ptx import compile_ptx
from reducelab.compiler.unit import Unit
from reducelab.sim.kernel import Kernel
from reducelab.sim.memory import Memory
from reducelab.sim.module import Module

OPENING = 'extern "C" __global__ void reduce(int* in, int* out, unsigned n) { unsigned t = threadIdx.x, b = blockIdx.x, i = b * blockDim.x + t;'  # noqa: E501


def build(body, before=""):
    """`before` and the kernel's opening are line 1, so the body starts on line 2."""
    ptx = compile_ptx(Unit(f"{before} {OPENING}\n{body.strip()}\n}}", Path("kernel.cu")))
    memory = Memory()
    return Kernel(Module(ptx.text, memory, ptx.source), ptx.entry), memory


def run(body, *, before="", grid=1, block=32, data=None, outputs=None, shared=0, **options):
    """Returns `out`, which starts as zeros, and the outcome."""
    grid, block = ((*np.atleast_1d(size).tolist(), 1, 1)[:3] for size in (grid, block))
    threads = int(np.prod(grid) * np.prod(block))
    data = np.arange(threads) if data is None else data
    kernel, memory = build(body, before)
    source = memory.adopt(np.asarray(data, np.int32), "in")
    out = memory.adopt(np.zeros(outputs or threads, np.int32), "out")
    arguments = [np.uint64(source), np.uint64(out), np.uint32(len(data))]
    outcome = kernel.launch(grid, block, arguments, shared, **options)
    return memory.read(out, 4 * (outputs or threads)).view(np.int32), outcome


def clean(body, **options):
    out, outcome = run(body, **options)
    assert outcome.findings == []
    return out


def faults(body, **options):
    """Each finding's kind and sorted lines."""
    return [(f.kind, sorted(f.lines)) for f in run(body, **options)[1].findings]
