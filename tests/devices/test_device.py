"""What the protocol promises, on whichever device the tests are running."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from reducelab.compiler.unit import Unit
from reducelab.devices.choose import choose_device
from reducelab.devices.protocol import Launch
from reducelab.errors import ReducelabError

KERNELS = Path(__file__).with_name("kernels.cu")


def launch(kernel, *arguments, blocks=1, block=1, **options):
    unit = Unit(KERNELS.read_text(), KERNELS, kernel)
    return Launch(unit, (blocks, 1, 1), (block, 1, 1), arguments, **options)


def test_a_kernel_cannot_change_the_callers_array(device):
    mine = np.array([5], np.int32)
    buffer = device.upload(mine, "total")
    device.run([launch("count", buffer.pointer, blocks=3, block=40)])
    assert device.download(buffer, np.int32).tolist() == [125]
    assert mine.tolist() == [5]
    device.free(buffer)


def test_the_preset_is_written_before_every_launch(device):
    total = device.allocate(4, "total")
    launches = [launch("count", total.pointer, block=32, presets=((total, bytes(4)),))] * 2
    shares = []
    outcomes = device.run(launches, shares.append)
    assert device.download(total, np.int32).tolist() == [32]
    assert shares == sorted(shares)
    assert shares[-1] == 1

    timing = device.time(launches, outcomes)
    assert len(timing.passes_us) == 2
    assert 0 < timing.total_us == pytest.approx(sum(timing.passes_us))
    device.free(total)


def test_a_buffer_may_be_empty(device):
    for buffer in device.allocate(0, "out"), device.upload(np.empty(0, np.float32), "in"):
        assert device.download(buffer, np.float32).shape == (0,)
        device.free(buffer)


def test_the_simulator_keeps_device_variables_until_it_is_reset():
    device = choose_device("sim")
    out = device.allocate(4, "out")
    device.run([launch("remember", out.pointer)] * 3)
    assert device.download(out, np.int32).tolist() == [3]
    device.reset()
    device.run([launch("remember", out.pointer)])
    assert device.download(out, np.int32).tolist() == [1]


def test_the_host_reads_and_writes_a_device_variable_by_name(device):
    out = device.allocate(4, "out")
    remember = launch("remember", out.pointer)
    variable = device.variable(launch("count").unit, "launches")
    device.write(variable, np.array([40], np.int32))
    device.run([remember] * 2)
    assert device.download(variable, np.int32).tolist() == [42]
    with pytest.raises(ReducelabError, match="no __device__ or __constant__ variable named lunch"):
        device.variable(remember.unit, "lunch")
    device.free(out)


def test_a_cooperative_launch_has_a_grid_barrier_and_must_fit_on_the_card(device):
    path = KERNELS.with_name("cooperative.cu")
    out = device.allocate(32, "out")
    twice = Launch(Unit(path.read_text(), path, "twice"), (1, 1, 1), (8, 1, 1), ())
    unit = replace(twice.unit, kernel="rotate")
    rotate = Launch(unit, (8, 1, 1), (64, 1, 1), (out.pointer, np.int32(1)))
    assert device.is_cooperative(unit) and not device.is_cooperative(twice.unit)
    device.write(device.variable(unit, "slots"), np.arange(8, dtype=np.int32))
    assert not any(outcome.findings for outcome in device.run([twice, rotate]))
    assert device.download(out, np.int32).tolist() == [3, 5, 7, 9, 11, 13, 15, 1]
    with pytest.raises(ReducelabError, match="must fit on the card"):
        device.run([replace(rotate, grid=(device.resident(rotate) + 1, 1, 1))])
    device.free(out)
