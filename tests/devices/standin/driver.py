"""The stand-in driver's functions. The simulator runs its launches and the model is its clock.

It is strict where a real driver is: a call needs a current context, a copy must stay inside its
allocation, and after a kernel's fault every call fails until the context is released.
"""

import atexit
import ctypes as c
import inspect
import itertools
import json
import os
import re
import threading
import traceback
from math import prod
from pathlib import Path

from reducelab.devices.card import Card
from reducelab.devices.model.estimate import estimate
from reducelab.sim.kernel import Kernel
from reducelab.sim.memory import Memory
from reducelab.sim.module import Module
from tests.devices.standin.cubin import embedded_ptx

CARD = Card("Stand-in GPU (simulated)", "7.5", 4, 1590, 32, 1 / 16)
MEMORY_BYTES = 1 << 30
DEFAULT_SHARED, MOST_SHARED = 48 << 10, 64 << 10
PRIMARY = 1

# By their numbers in cuda.h. Any other attribute reads as 0.
ATTRIBUTES = {1: 1024, 8: DEFAULT_SHARED, 10: 32, 12: 65536, 13: 1_590_000, 16: CARD.sms}
ATTRIBUTES |= {36: 2_000_000, 37: 64, 38: 65536, 39: 1024, 75: 7, 76: 5, 97: MOST_SHARED}
STATUSES = {
    "invalid argument": 1,
    "out of memory": 2,
    "no CUDA-capable device is detected": 100,
    "invalid device context": 201,
    "no kernel image is available for execution on the device": 209,
    "named symbol not found": 500,
    "device not ready": 600,
    "an illegal memory access was encountered": 700,
    "operation not supported": 801,
    "system has unsupported display driver / cuda driver combination": 803,
    "unknown error": 999,
}
MESSAGES = {status: c.create_string_buffer(text.encode()) for text, status in STATUSES.items()}
NEEDS_NO_CONTEXT = re.compile(r"cu(Init|Driver|Device|GetError|Pointer|Ctx(Push|Pop|Create))")
FAULTS = ("out-of-bounds", "misaligned")

Int = c.c_int32
"""Marks an argument of 32 bits, whose register may hold anything in its upper half."""


class Refusal(Exception):
    """Returned to the caller as the status whose message starts with these words."""


def expect(condition, otherwise="invalid argument"):
    if not condition:
        raise Refusal(otherwise)


def put(address, value, kind=c.c_uint64):
    kind.from_address(address).value = value


class Driver:
    def __init__(self):
        self.trouble = os.environ.get("STANDIN_TROUBLE")
        self.calls = []
        """What was asked of the card, in order: each a dict with `call` and its details."""
        self.allocations = {}
        self.variables = {}
        self.memory = Memory()
        self.objects = {}
        self.stacks = {}
        self.retained = 0
        self.faulted = False
        self.clock_us = 0.0
        self.pending = set()
        self.held_us = 0.0
        self._handles = itertools.count(16)
        self._lock = threading.RLock()

    @property
    def stack(self):
        return self.stacks.setdefault(threading.get_ident(), [])

    def handle(self, name, words):
        name = re.sub(r"_v\d$", "", name.decode())
        try:
            with self._lock:
                expect(hasattr(self, name), "operation not supported")
                if not NEEDS_NO_CONTEXT.match(name):
                    expect(self.stack, "invalid device context")
                    expect(not self.faulted, "an illegal memory access")
                function = getattr(self, name)
                kinds = [p.annotation for p in inspect.signature(function).parameters.values()]
                function(
                    *(Int(w).value if k is Int else w for k, w in zip(kinds, words, strict=False))
                )
        except Refusal as refusal:
            return next(s for text, s in STATUSES.items() if text.startswith(str(refusal)))
        except BaseException:
            traceback.print_exc()
            return STATUSES["unknown error"]
        return 0

    def note(self, call, **details):
        self.calls.append({"call": call, **details})

    def create(self, out, value=None):
        put(out, handle := next(self._handles))
        self.objects[handle] = value
        return handle

    def destroy(self, handle):
        del self.objects[handle]

    def allocation_of(self, address, nbytes):
        for start, (size, context) in (self.allocations | self.variables).items():
            if start <= address and address + nbytes <= start + size:
                return context
        raise Refusal("invalid argument")

    # The driver and the device

    def cuInit(self):
        expect(self.trouble != "no-device", "no CUDA-capable")
        expect(self.trouble != "mismatch", "system has unsupported")

    def cuDriverGetVersion(self, out):
        put(out, 13000, Int)

    def cuGetErrorString(self, status: Int, out):
        put(out, c.addressof(MESSAGES[status]))

    def cuDeviceGetCount(self, out):
        put(out, 1, Int)

    def cuDeviceGet(self, out, ordinal: Int):
        expect(ordinal == 0)
        put(out, 0, Int)

    def cuDeviceGetName(self, out):
        c.memmove(out, CARD.name.encode() + b"\0", len(CARD.name) + 1)

    def cuDeviceGetAttribute(self, out, attribute: Int):
        put(out, ATTRIBUTES.get(attribute, 0), Int)

    def cuDeviceComputeCapability(self, major, minor):
        put(major, 3 if self.trouble == "old-card" else CARD.capability[0], Int)
        put(minor, CARD.capability[1], Int)

    # Contexts

    def cuDevicePrimaryCtxRetain(self, out):
        self.note("retain")
        self.retained += 1
        put(out, PRIMARY)

    def cuDevicePrimaryCtxRelease(self):
        self.retained -= 1
        if self.faulted and not self.retained:
            self.faulted, self.allocations, self.objects = False, {}, {}

    def cuCtxCreate(self, out):
        self.stack.append(self.create(out))

    def cuCtxDetach(self, context):
        self.destroy(context)
        self.stack.remove(context)

    def cuCtxPushCurrent(self, context):
        self.stack.append(context)

    def cuCtxPopCurrent(self, out):
        expect(self.stack, "invalid device context")
        context = self.stack.pop()
        if out:
            put(out, context)

    def cuCtxGetDevice(self, out):
        put(out, 0, Int)

    def cuCtxSynchronize(self):
        self.pending.clear()

    # Memory

    def cuMemGetInfo(self, free, total):
        put(free, MEMORY_BYTES - sum(size for size, _ in self.allocations.values()))
        put(total, MEMORY_BYTES)

    def cuMemAlloc(self, out, nbytes):
        expect(nbytes)
        expect(nbytes + sum(n for n, _ in self.allocations.values()) <= MEMORY_BYTES, "out of")
        put(out, address := self.memory.allocate(nbytes, "an allocation"))
        self.allocations[address] = nbytes, self.stack[-1]
        self.note("allocate", nbytes=nbytes)

    def cuMemFree(self, address):
        expect(self.allocations.pop(address, None))
        self.memory.free(address)

    def cuPointerGetAttribute(self, out, attribute: Int, address):
        context = self.allocation_of(address, 1)
        put(out, *{1: (context, c.c_uint64), 9: (0, Int)}[attribute])

    def write(self, address, contents):
        self.allocation_of(address, len(contents))
        self.memory.write(address, contents)
        self.note("write", nbytes=len(contents))

    def read(self, address, nbytes):
        self.allocation_of(address, nbytes)
        return self.memory.read(address, nbytes).tobytes()

    def cuMemsetD8(self, address, value: Int, count):
        self.write(address, bytes([value & 0xFF]) * count)

    def cuMemsetD32(self, address, value: Int, count):
        self.write(address, bytes(Int(value)) * count)

    def cuMemcpyHtoD(self, address, host, nbytes):
        self.write(address, c.string_at(host, nbytes))

    def cuMemcpyDtoH(self, host, address, nbytes):
        c.memmove(host, self.read(address, nbytes), nbytes)
        self.pending.clear()

    def cuMemcpyDtoD(self, address, source, nbytes):
        self.write(address, self.read(source, nbytes))

    # Kernels

    def cuModuleLoadDataEx(self, out, image, count: Int, options, values):
        # PyCUDA reads back how much of its two logs was filled.
        put(values + 8, 0)
        put(values + 24, 0)
        self.cuModuleLoadData(out, image)

    def cuModuleLoadData(self, out, image):
        expect(ptx := embedded_ptx(image), "no kernel image")
        self.create(out, {"loaded": Module(ptx, self.memory), "functions": []})

    def cuModuleGetGlobal(self, address, nbytes, module, name):
        found = self.objects[module]["loaded"].variable(c.string_at(name).decode())
        put(address, found.base)
        put(nbytes, found.nbytes)
        self.variables[found.base] = found.nbytes, self.stack[-1]

    def cuModuleUnload(self, module):
        for function in self.objects.pop(module)["functions"]:
            self.destroy(function)

    def cuModuleGetFunction(self, out, module, name):
        module, name = self.objects[module], c.string_at(name).decode()
        expect(f".entry {name}(" in module["loaded"].ptx, "named symbol")
        kernel = None if name == "hold" else Kernel(module["loaded"], name)
        function = {"name": name, "kernel": kernel, "shared": DEFAULT_SHARED}
        module["functions"].append(self.create(out, function))

    def cuFuncGetAttribute(self, out, attribute: Int, function):
        put(out, {0: 1024, 8: self.objects[function]["shared"]}.get(attribute, 0), Int)

    def cuFuncSetAttribute(self, function, attribute: Int, value: Int):
        expect(attribute == 8 and value <= MOST_SHARED)
        self.objects[function]["shared"] = value

    def cuFuncSetBlockShape(self):
        pass

    def cuOccupancyMaxActiveBlocksPerMultiprocessor(self, out, function, threads: Int, shared):
        shared += self.objects[function]["kernel"].static_shared
        put(out, CARD.resident_blocks(threads, shared), Int)

    def cuLaunchCooperativeKernel(
        self, function, gx: Int, gy: Int, gz: Int, bx: Int, by: Int, bz: Int, shared: Int,
        stream, parameters,
    ):  # fmt: skip
        self.launch(function, (gx, gy, gz), (bx, by, bz), shared, parameters, None, True)

    def cuLaunchKernel(
        self, function, gx: Int, gy: Int, gz: Int, bx: Int, by: Int, bz: Int, shared: Int,
        stream, parameters, extra,
    ):  # fmt: skip
        self.launch(function, (gx, gy, gz), (bx, by, bz), shared, parameters, extra, False)

    def launch(self, function, grid, block, shared, parameters, extra, cooperative):
        function = self.objects[function]
        expect(min(grid + block) > 0 and prod(block) <= 1024 and max(grid[1:]) < 65536)
        expect(shared <= function["shared"])
        if extra:
            _, buffer, _, size = (c.c_uint64 * 4).from_address(extra)
            arguments = c.string_at(buffer, c.c_size_t.from_address(size).value)
        else:
            wanted, arguments = function["kernel"].program.parameters, b""
            pointers = (c.c_uint64 * len(wanted)).from_address(parameters)
            for each, pointer in zip(wanted, pointers, strict=True):
                arguments += bytes(-len(arguments) % each.align) + c.string_at(pointer, each.nbytes)
        self.note(function["name"], grid=grid, arguments=arguments.hex(), context=self.stack[-1])
        if function["kernel"] is None:
            # The simulator has no clock for `hold` to watch.
            self.held_us = int.from_bytes(arguments, "little") / CARD.clock_mhz
            self.clock_us += self.held_us
            return
        outcome = function["kernel"].launch(grid, block, arguments, shared, cooperative=cooperative)
        self.faulted = any(finding.kind in FAULTS for finding in outcome.findings)
        assert outcome.finished or self.faulted, outcome.findings
        shared += outcome.static_shared
        self.clock_us += estimate(CARD, prod(grid), prod(block), shared, outcome.counters).time_us

    # Streams and events

    def cuStreamCreate(self, out):
        self.create(out)

    def cuStreamSynchronize(self, stream):
        self.note("wait", stream=stream)

    def cuEventCreate(self, out):
        self.create(out)

    cuStreamDestroy = cuEventDestroy = destroy

    def cuEventRecord(self, event):
        self.note("event")
        self.objects[event] = self.clock_us
        self.pending.add(event)
        # An event takes time, as on a card.
        self.clock_us += 1

    def cuEventQuery(self, event):
        # A slow host needs a millisecond to queue a sample, by when a short hold has ended.
        late = self.trouble == "slow-host" and self.held_us < 1000
        expect(late or event not in self.pending, "device not ready")

    def cuEventSynchronize(self):
        self.note("synchronize")
        self.pending.clear()

    def cuEventElapsedTime(self, out, start, stop):
        expect(not {start, stop} & self.pending, "device not ready")
        put(out, (self.objects[stop] - self.objects[start]) / 1e3, c.c_float)


DRIVER = Driver()


def attach():
    library = c.CDLL("libcuda.so.1")
    handler = c.CFUNCTYPE(c.c_int, c.c_char_p, c.POINTER(c.c_uint64 * 11))(
        lambda name, words: DRIVER.handle(name, words.contents)
    )
    library.standin_attach(handler)

    # Registered before any other, so it runs after them all.
    @atexit.register
    def detach(keep_alive=handler):
        library.standin_attach(None)
        left = {
            "allocations": len(DRIVER.allocations),
            "objects": len(DRIVER.objects),
            "pushed": sum(map(len, DRIVER.stacks.values())),
            "retained": DRIVER.retained,
        }
        with Path(os.environ["STANDIN_LOG"]).open("a") as log:
            print(json.dumps({"calls": DRIVER.calls, "left": left}), file=log)
