"""Launch every stage on the card exactly once, untimed, for a sanitizer or a profiler to watch."""

import sys

from reducelab.devices.choose import choose_device
from reducelab.devices.protocol import Device
from reducelab.harness.case import Attempt, Case, attempt
from reducelab.harness.catalog import stages
from reducelab.harness.configure import configure
from reducelab.harness.kernels import open_kernel
from reducelab.harness.settings import Settings

BLOCK = 256
N = 20_003
"""Ragged, so that every guard is needed."""


def launch_stages(device: Device) -> dict[str, Attempt]:
    attempts = {}
    for stage in stages():
        program = configure(open_kernel(stage.number), Settings(block=BLOCK))
        attempts[stage.name] = attempt(program, Case.generate(program.op, (N,)), device)
    return attempts


def main() -> int:
    attempts = launch_stages(choose_device("gpu"))
    for name, done in attempts.items():
        print(name, done.findings[0].message if done.findings else "ok")
    return int(any(done.findings for done in attempts.values()))


if __name__ == "__main__":
    sys.exit(main())
