"""Short ways to run a kernel in a test."""

from reducelab.api.targets import entries
from reducelab.harness import ladder
from reducelab.harness.settings import Settings


def run_all(device, targets, **settings):
    return ladder.run(entries(targets, Settings(**settings)), Settings(**settings), device)


def run(device, target, **settings):
    (result,) = run_all(device, [target], **settings)
    return result


def passing(device, target, **settings):
    result = run(device, target, **settings)
    assert result.ok, (target, settings, result.findings)
    return result


def simulator(card="t4", **options):
    from reducelab.devices.card import load_card
    from reducelab.devices.simulated import SimulatedDevice

    return SimulatedDevice(load_card(card), **options)
