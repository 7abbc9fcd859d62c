"""The stand-in driver's functions: the driver API as a front on the simulated context.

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
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from reducelab.devices.card import Card
from reducelab.runtime.attributes import NUMBERS, attributes
from reducelab.runtime.context import Context
from reducelab.runtime.errors import CudaError, Status, Stopped
from reducelab.sim.layout import unpack_arguments
from tests.devices.standin.cubin import embedded_ptx

CARD = Card("Stand-in GPU (simulated)", "7.5", 4, 1590, 32, 1 / 16)
MEMORY_BYTES = 1 << 30
PRIMARY = 1

# Any other attribute reads as 0.
ATTRIBUTES = {NUMBERS[name]: value for name, value in attributes(CARD).items()}
STATUSES = {
    "invalid argument": 1,
    "out of memory": 2,
    "no CUDA-capable device is detected": 100,
    "invalid device context": 201,
    "no kernel image is available for execution on the device": 209,
    "invalid resource handle": 400,
    "named symbol not found": 500,
    "device not ready": 600,
    "an illegal memory access was encountered": 700,
    "too many blocks in cooperative launch": 720,
    "operation not supported": 801,
    "system has unsupported display driver / cuda driver combination": 803,
    "unknown error": 999,
}
MESSAGES = {status: c.create_string_buffer(text.encode()) for text, status in STATUSES.items()}
NEEDS_NO_CONTEXT = re.compile(r"cu(Init|Driver|Device|GetError|Pointer|Ctx(Push|Pop|Create))")
# The simulator has no clock for the timer's `hold` kernel to watch, so it is never run.
HOLD = SimpleNamespace(name="hold", max_threads=1024, static_shared=0, max_dynamic_shared=0)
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


def host_bytes(address, nbytes):
    return np.frombuffer((c.c_char * nbytes).from_address(address), np.uint8)


class Driver:
    def __init__(self):
        self.trouble = os.environ.get("STANDIN_TROUBLE")
        self.calls = []
        """What was asked of the card, in order: each a dict with `call` and its details."""
        self.allocations = {}
        """The size of each, and the driver's context that it belongs to."""
        self.pinned = {}
        self.context = Context(CARD, capacity=MEMORY_BYTES)
        self.context.launcher.tries_orders = False
        self.memory, self.clock = self.context.memory, self.context.clock
        self.objects = {}
        self.stacks = {}
        self.retained = 0
        self.faulted = False
        self.pending = set()
        self.held_us = 0.0
        self._handles = itertools.count(1 << 20)  # past those of the clock's streams and events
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
        except CudaError as error:
            bad_launch = error.status == Status.INVALID_CONFIGURATION
            return Status.INVALID_VALUE if bad_launch else error.status
        except BaseException:
            traceback.print_exc()
            return STATUSES["unknown error"]
        return 0

    def note(self, call, **details):
        self.calls.append({"call": call, **details})

    def create(self, out, value=None, handle=None):
        put(out, handle := handle or next(self._handles))
        self.objects[handle] = value
        return handle

    def destroy(self, handle):
        del self.objects[handle]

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

    def cuDeviceTotalMem(self, out):
        put(out, MEMORY_BYTES)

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
            for address in list(self.allocations):
                self.cuMemFree(address)
            self.faulted, self.objects = False, {}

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
        put(free, MEMORY_BYTES - self.memory.used)
        put(total, MEMORY_BYTES)

    def cuMemAlloc(self, out, nbytes):
        expect(nbytes)
        put(out, address := self.memory.allocate(nbytes).base)
        self.allocations[address] = nbytes, self.stack[-1]
        self.note("allocate", nbytes=nbytes)

    def cuMemFree(self, address):
        expect(self.allocations.pop(address, None))
        self.memory.free(address)

    def cuMemHostAlloc(self, out, nbytes):
        pinned = np.zeros(nbytes, np.uint8)
        self.pinned[pinned.ctypes.data] = pinned
        put(out, pinned.ctypes.data)

    def cuMemFreeHost(self, address):
        del self.pinned[address]

    def cuPointerGetAttribute(self, out, attribute: Int, address):
        buffer, _ = self.memory.holding(address, 1, "asks about")
        _, context = self.allocations.get(buffer.base, (0, PRIMARY))
        put(out, *{1: (context, c.c_uint64), 9: (0, Int)}[attribute])

    def fill(self, address, value, width, count):
        self.context.fill(address, bytes(Int(value))[:width], count)
        self.note("write", nbytes=width * count)

    def cuMemsetD8(self, address, value: Int, count):
        self.fill(address, value, 1, count)

    def cuMemsetD32(self, address, value: Int, count):
        self.fill(address, value, 4, count)

    def cuMemcpyHtoDAsync(self, address, host, nbytes, stream):
        self.context.write(address, host_bytes(host, nbytes), stream)
        self.note("write", nbytes=nbytes)

    def cuMemcpyDtoHAsync(self, host, address, nbytes, stream):
        self.context.read(host_bytes(host, nbytes), address, stream)

    def cuMemcpyHtoD(self, address, host, nbytes):
        self.cuMemcpyHtoDAsync(address, host, nbytes, 0)

    def cuMemcpyDtoH(self, host, address, nbytes):
        self.cuMemcpyDtoHAsync(host, address, nbytes, 0)
        self.pending.clear()

    def cuMemcpyDtoD(self, address, source, nbytes):
        self.context.copy(address, source, nbytes)
        self.note("write", nbytes=nbytes)

    # Kernels

    def cuModuleLoadDataEx(self, out, image, count: Int, options, values):
        # PyCUDA reads back how much of its two logs was filled.
        put(values + 8, 0)
        put(values + 24, 0)
        self.cuModuleLoadData(out, image)

    def cuModuleLoadData(self, out, image):
        expect(ptx := embedded_ptx(image), "no kernel image")
        self.create(out, {"loaded": self.context.load(ptx), "functions": []})

    def cuModuleGetGlobal(self, address, nbytes, module, name):
        found = self.objects[module]["loaded"].variable(c.string_at(name).decode())
        put(address, found.base)
        put(nbytes, found.nbytes)

    def cuModuleUnload(self, module):
        for function in self.objects.pop(module)["functions"]:
            self.destroy(function)

    def cuModuleGetFunction(self, out, module, name):
        module, name = self.objects[module], c.string_at(name).decode()
        function = HOLD if name == HOLD.name else module["loaded"].function(name)
        module["functions"].append(self.create(out, function))

    def cuFuncGetAttribute(self, out, attribute: Int, handle):
        function = self.objects[handle]
        values = {
            0: function.max_threads,
            1: function.static_shared,
            8: function.max_dynamic_shared,
        }
        put(out, values.get(attribute, 0), Int)

    def cuFuncSetAttribute(self, function, attribute: Int, value: Int):
        expect(attribute == 8)
        self.objects[function].allow_shared(value)

    def cuFuncSetBlockShape(self):
        pass

    def cuOccupancyMaxActiveBlocksPerMultiprocessor(self, out, function, threads: Int, shared):
        put(out, self.objects[function].blocks_per_sm(threads, shared), Int)

    def cuLaunchCooperativeKernel(
        self, function, gx: Int, gy: Int, gz: Int, bx: Int, by: Int, bz: Int, shared: Int,
        stream, parameters,
    ):  # fmt: skip
        self.launch(function, (gx, gy, gz), (bx, by, bz), shared, stream, parameters, None)

    def cuLaunchKernel(
        self, function, gx: Int, gy: Int, gz: Int, bx: Int, by: Int, bz: Int, shared: Int,
        stream, parameters, extra,
    ):  # fmt: skip
        self.launch(function, (gx, gy, gz), (bx, by, bz), shared, stream, parameters, extra, False)

    def launch(self, function, grid, block, shared, stream, parameters, extra, cooperative=True):
        function = self.objects[function]
        if extra:
            _, buffer, _, size = (c.c_uint64 * 4).from_address(extra)
            arguments = c.string_at(buffer, c.c_size_t.from_address(size).value)
        else:
            wanted, arguments = function.parameters, b""
            pointers = (c.c_uint64 * len(wanted)).from_address(parameters)
            for each, pointer in zip(wanted, pointers, strict=True):
                arguments += bytes(-len(arguments) % each.align) + c.string_at(pointer, each.nbytes)
        self.note(function.name, grid=grid, arguments=arguments.hex(), context=self.stack[-1])
        if function is HOLD:
            self.held_us = int.from_bytes(arguments, "little") / CARD.clock_mhz
            return self.clock.spend(self.held_us, stream)
        pieces, log = unpack_arguments(function.parameters, arguments), self.context.log
        log.clear()
        try:
            printed = self.context.launch(
                function, grid, block, pieces, shared, stream, cooperative
            )
            print(printed, end="")
        except Stopped:
            assert any(finding.kind in FAULTS for finding in log.findings), log.findings
        self.faulted = any(finding.kind in FAULTS for finding in log.findings)

    # Streams and events

    def cuStreamCreate(self, out):
        self.create(out, handle=self.clock.create_stream())

    def cuStreamSynchronize(self, stream):
        self.note("wait", stream=stream)

    def cuStreamWaitEvent(self, stream, event):
        self.clock.wait(stream, event)

    def cuEventCreate(self, out):
        self.create(out, handle=self.clock.create_event())

    cuStreamDestroy = cuEventDestroy = destroy

    def cuEventRecord(self, event, stream):
        self.note("event")
        self.clock.record(event, stream)
        self.pending.add(event)
        self.clock.spend(1, stream)  # An event takes time, as on a card.

    def cuEventQuery(self, event):
        # A slow host needs a millisecond to queue a sample, by when a short hold has ended.
        late = self.trouble == "slow-host" and self.held_us < 1000
        expect(late or event not in self.pending, "device not ready")

    def cuEventSynchronize(self):
        self.note("synchronize")
        self.pending.clear()

    def cuEventElapsedTime(self, out, start, stop):
        expect(not {start, stop} & self.pending, "device not ready")
        put(out, self.clock.elapsed_ms(start, stop), c.c_float)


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
