"""The GPU device, under the real PyCUDA, against the stand-in driver."""

import re
import struct
import textwrap
from pathlib import Path

import pytest

from reducelab.runtime.clock import BUS_LATENCY_US

PRELUDE = f"""
import json, pathlib, numpy as np
from reducelab.compiler.unit import Unit
from reducelab.devices.choose import choose_device
from reducelab.devices.protocol import Buffer, Launch
from reducelab.errors import ReducelabError
from tests.devices.standin.driver import DRIVER

device = choose_device("gpu")
path = pathlib.Path({str(Path(__file__).with_name("kernels.cu"))!r})

def launch(kernel, *arguments, block=1, **options):
    unit = Unit(path.read_text(), path, kernel)
    return Launch(unit, (np.int64(1), 1, 1), (block, 1, 1), arguments, **options)

def refusal(action, *arguments):
    try:
        action(*arguments)
    except ReducelabError as error:
        return str(error)

def answer(value):
    print(json.dumps(value))
"""
COUNT_TWICE = """
a, b = device.allocate(4, "a"), device.allocate(4, "b")
passes = [launch("count", each.pointer, block=32, presets=((each, bytes(4)),)) for each in (a, b)]
"""


@pytest.fixture
def gpu(standin):
    def run(*snippets, **options):
        return standin.python(PRELUDE + "".join(map(textwrap.dedent, snippets)), **options)

    return run


def test_the_card_describes_itself_and_its_context_is_retained_once(gpu):
    run = gpu("""
        again = choose_device("auto")
        answer([vars(again.card), again.kind, again.timing, DRIVER.stack])
    """)
    card, kind, timing, pushed = run.json()
    assert "Stand-in" in card.pop("name")
    assert card == {
        "compute_capability": "7.5",
        "sms": 4,
        "clock_mhz": 1590,
        "bandwidth_gbs": 32,
        "l2_mib": 1 / 16,
    }
    assert (kind, timing, pushed) == ("gpu", "measured", [])
    assert run.calls.count({"call": "retain"}) == 1


def test_arguments_are_packed_as_the_compiler_lays_them_out(gpu):
    run = gpu("""
        out = device.allocate(40, "out")
        # Raw bytes, so only the kernel knows that the struct is aligned to eight.
        pair = np.void(np.int64(-4).tobytes() + np.float64(5.5).tobytes())
        arguments = np.int8(-1), out.pointer, np.uint16(2), np.float32(3.25), np.bool_(1), pair
        device.run([launch("mixed", *arguments)])
        wrong = [(*arguments[:2], np.uint32(2), *arguments[3:]), arguments[:2]]
        refusals = [refusal(device.run, [launch("mixed", *each)]) for each in wrong]
        answer([device.download(out, np.float64).tolist(), refusals, out.address])
    """)
    values, refusals, address = run.json()
    assert values == [-1, 2, 3.25, -4, 5.5]
    assert all("takes arguments of [1, 8, 2, 4, 1, 16] bytes" in each for each in refusals)
    (call,) = [call for call in run.calls if "mixed" in call["call"]]
    assert call["arguments"] == struct.pack("bQHf?qd", -1, address, 2, 3.25, 1, -4, 5.5).hex()


def test_memory(gpu):
    found = gpu("""
        import ml_dtypes
        halves = np.arange(6).astype(ml_dtypes.bfloat16).reshape(2, 3).T
        buffers = [device.upload(halves, "in"), device.allocate(np.int64(8), "out")]
        buffers += [device.upload(np.empty(0), "nothing"), device.allocate(0, "nothing")]
        found = {
            "copy": device.download(buffers[0], halves.dtype).astype(int).tolist(),
            "poisoned": bool(np.isnan(device.download(buffers[1], np.float32)).all()),
            "empty": device.download(buffers[3], np.float32).tolist(),
            "too much": refusal(device.allocate, 1 << 40, "huge"),
        }
        for buffer in buffers:
            device.free(buffer)
        found["live"] = len(DRIVER.allocations)
        first, smaller, larger = (device.scratch(n, "partials") for n in (64, 32, 128))
        reused = first.address == smaller.address
        found["scratch"] = [reused, larger.nbytes, len(DRIVER.allocations)]
        answer(found)
    """).json()
    assert "too little free memory" in found.pop("too much")
    assert found == {
        "copy": [0, 3, 1, 4, 2, 5],
        "poisoned": True,
        "empty": [],
        "live": 0,
        "scratch": [True, 128, 1],
    }


def test_a_kernel_can_have_more_than_48_kib_of_shared_memory(gpu):
    value, too_much, too_wide = gpu("""
        out = device.allocate(4, "out")
        def far(nbytes, block=1):
            last = np.uint32(nbytes // 4 - 1)
            return [launch("far", out.pointer, last, shared=nbytes, block=block)]
        refusals = refusal(device.run, far(80 << 10)), refusal(device.run, far(64, block=2048))
        device.run(far(60 << 10))
        answer([device.download(out, np.int32).item(), *refusals])
    """).json()
    assert value == 7
    assert "81,920 bytes" in too_much
    assert "65,536" in too_much
    assert "driver refused" in too_wide


def test_each_sample_is_preset_hold_evict_event_work_event(gpu):
    run = gpu(
        COUNT_TWICE,
        """
        timing = device.time(passes, device.run(passes))
        alone = device.time_call(device.prepare(passes[:1]))
        answer([vars(timing), vars(alone), device.download(b, np.int32).item()])
        """,
    )
    timing, alone, counted = run.json()
    assert counted == 32
    order = " ".join(call["call"] for call in run.calls) + " "
    together = "write write hold evict event count count event synchronize "
    apart = "write write hold evict event count event count event synchronize "
    called = "hold evict event write count event synchronize "
    assert re.search(f"({together}){{6,}}({apart}){{3,}}({called}){{6,}}$", order)
    # Each event costs a microsecond on the stand-in, and only the first is in a total.
    kernel_us = alone["total_us"] - 1 - BUS_LATENCY_US  # that call includes its write
    assert timing["total_us"] == pytest.approx(2 * kernel_us + 1, rel=1e-3)
    assert timing["passes_us"] == pytest.approx([timing["total_us"] / 2] * 2)
    assert timing["spread_us"] == pytest.approx(0, abs=1e-3)


def test_the_hold_grows_until_python_is_out_of_the_time(gpu):
    run = gpu(COUNT_TWICE, "answer(device.time(passes).total_us)", trouble="slow-host")
    assert run.json() > 0
    holds = [bytes.fromhex(call["arguments"]) for call in run.calls if call["call"] == "hold"]
    microseconds = [int.from_bytes(cycles, "little") / 1590 for cycles in holds]
    assert microseconds[:3] == [200, 800, 3200]
    assert set(microseconds[3:]) == {3200}


def test_a_fault_is_one_line_and_the_next_device_works(gpu):
    fault, afterwards, counted = gpu(
        """
        out = device.allocate(4, "out")
        fault = refusal(device.run, [launch("count", np.uint64(out.address + 4096))])
        afterwards = refusal(device.download, out, np.int32)
        device.free(out)
        device = choose_device("gpu")
        """,
        COUNT_TWICE,
        """
        device.run(passes)
        answer([fault, afterwards, device.download(a, np.int32).item()])
        """,
    ).json()
    assert re.fullmatch(r"a kernel faulted .*illegal memory access.*reducelab check.*", fault)
    assert "earlier kernel" in afterwards
    assert counted == 32


def test_threads_share_the_device(gpu):
    totals = gpu("""
        from concurrent.futures import ThreadPoolExecutor
        def work(block):
            out = device.allocate(4, "out")
            device.run([launch("count", out.pointer, block=block, presets=((out, bytes(4)),))])
            return device.download(out, np.int32).item()
        with ThreadPoolExecutor(4) as pool:
            answer(list(pool.map(work, range(1, 17))))
    """).json()
    assert totals == list(range(1, 17))


@pytest.mark.parametrize(
    ("context", "kept"), [("autoinit", "objects"), ("autoprimaryctx", "retained")]
)
def test_a_foreign_array_is_used_in_its_own_context_after_its_stream(gpu, context, kept):
    run = gpu(f"""
        import pycuda.{context}, pycuda.driver as cuda, pycuda.gpuarray
        array, stream = pycuda.gpuarray.to_gpu(np.array([10], np.int32)), cuda.Stream()
        address, theirs = array.__cuda_array_interface__["data"][0], cuda.Context.get_current()
        device = type(device).holding(address)
        for named in (None, 1, stream.handle):
            device.wait_for(named)
        device.run([launch("count", np.uint64(address), block=32)])
        host = refusal(type(device).holding, np.zeros(1).ctypes.data)
        answer([array.get().item(), theirs.handle, stream.handle, DRIVER.stack, host])
        del array, stream
    """)
    assert run.left.pop(kept) == 1  # The caller's context is not ours to end.
    total, theirs, stream, pushed, host = run.json()
    assert total == 42
    assert pushed == [theirs]
    assert "invalid argument" in host
    assert run.calls[-2] == {"call": "wait", "stream": stream}
    assert sum(call["call"] == "wait" for call in run.calls) == 1
    assert run.calls[-1]["context"] == theirs
