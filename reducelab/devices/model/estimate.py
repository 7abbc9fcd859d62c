"""The timing model: how long a launch would take on a card, from what the simulator counted.

A card does many things at once, so a launch takes about as long as its busiest resource needs,
and somewhat longer when several are nearly as busy. The model knows nothing of registers or of the
slow doubles of consumer cards. Only a small array that is read many times over stays in its cache.
"""

import tomllib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from math import ceil
from pathlib import Path

from reducelab.devices.card import WARP, Card

FITTED = Path(__file__).with_suffix(".toml")

# These are not fitted: they are known, or the published times say little about them.
SECTOR_BYTES = 32
SECTORS_A_CYCLE = 4
"""Global data passes through the same 32 banks as shared memory."""
SCHEDULERS = 4
DIVISION_INSTRUCTIONS = 18
"""What Nsight Compute counts for each `%` of stage 1."""
SHARED_LATENCY_CYCLES = 25
L2_LATENCY_CYCLES = 230
L2_SPEED = 3
"""Its bandwidth, as a multiple of memory's."""
ATOMIC_CYCLES = 2
"""For each atomic on one address, as L2 takes them in turn."""
SUSTAINED_SHARE = 0.93
"""Of the peak bandwidth. Memory spends the rest on refreshing, and on opening rows."""
LAUNCH_US = 2.0
PIPE_INSTRUCTIONS = (
    "shared_loads",
    "shared_stores",
    "global_load_requests",
    "global_stores",
    "local_accesses",
    "shuffles",
)


@dataclass(frozen=True)
class Constants:
    """What `make model-fit` finds."""

    issue_cycles: float
    """Of a scheduler, for each PTX instruction."""
    barrier_slots: float
    """Turns of the load/store pipe that a warp takes to reach and pass a barrier. An idle warp
    still issues the loads and stores of a short branch, and the simulator does not count those."""
    dependent_cycles: float
    """From one instruction of a warp to its next."""
    memory_latency_us: float
    sharpness: float
    """The power in the soft maximum: 1 would add the limits, and infinity take the largest."""


@dataclass(frozen=True)
class Estimate:
    time_us: float
    limits_us: dict[str, float]
    """How long the launch would take if each resource were its only limit."""

    @property
    def bound(self) -> str:
        """The resource that limits it most."""
        return max(self.limits_us, key=self.limits_us.__getitem__)


@cache
def fitted() -> Constants:
    return Constants(**tomllib.loads(FITTED.read_text("utf-8")))


def estimate(
    card: Card,
    blocks: int,
    block: int,
    shared_bytes: int,
    counters: Mapping[str, float],
    constants: Constants | None = None,
    *,
    later_pass: bool = False,
) -> Estimate:
    """One launch of `blocks` blocks, each of `block` threads and `shared_bytes` in all.

    A `later_pass` reads what the launch before it has just written, which is in L2 if it fits.
    """
    constants = constants or fitted()
    count: Mapping[str, float] = Counter(counters)
    blocks = max(blocks, 1)
    # An SM's cycles, summed over all blocks, become the time of the SM that has the most blocks.
    cycle_us = ceil(blocks / card.sms) / blocks / card.clock_mhz
    waves = max(1, blocks / (card.sms * card.resident_blocks(block, shared_bytes)))
    sectors = count["global_load_sectors"] + count["global_store_sectors"]
    missed = _miss_share(count, card, later_pass)
    wait_us = missed * constants.memory_latency_us
    wait_us += (1 - missed) * L2_LATENCY_CYCLES / card.clock_mhz
    serial_us = _serial_cycles(count, constants) / card.clock_mhz
    serial_us += count["block_load_waits"] * wait_us
    traffic = _first_loads(count, "sectors") * (missed + (1 - missed) / L2_SPEED)
    traffic += count["global_store_sectors"]
    limits = {
        "issue": _issue_cycles(count, constants) * cycle_us,
        "load/store": _pipe_cycles(count, constants, card) * cycle_us,
        "banks": (count["shared_wavefronts"] + sectors / SECTORS_A_CYCLE) * cycle_us,
        "latency": serial_us / blocks * waves,
        "memory": traffic * SECTOR_BYTES / (SUSTAINED_SHARE * card.bandwidth_gbs * 1e3),
        "atomics": _atomic_turns(count, "global_atomic_lanes") * ATOMIC_CYCLES / card.clock_mhz,
    }
    power = constants.sharpness
    busy_us = sum(time**power for time in limits.values()) ** (1 / power)
    return Estimate(LAUNCH_US + busy_us, limits | {"launch": LAUNCH_US})


def _miss_share(count: Mapping[str, float], card: Card, later_pass: bool) -> float:
    """The share of loaded sectors that come from memory, and not from cache."""
    if later_pass and count["global_load_bytes"] <= card.l2_mib * 2**20:
        return 0
    # Loads that each use part of a sector come back for the rest, and find it cached.
    return min(
        1, _first_loads(count, "bytes") / max(_first_loads(count, "sectors") * SECTOR_BYTES, 1)
    )


def _first_loads(count: Mapping[str, float], unit: str) -> float:
    """Without the repeats, which a cache serves while memory gets on with the rest."""
    return max(0, count[f"global_load_{unit}"] - count[f"global_reload_{unit}"])


def _issue_cycles(count: Mapping[str, float], constants: Constants) -> float:
    instructions = count["warp_instructions"] + count["divisions"] * DIVISION_INSTRUCTIONS
    return instructions * constants.issue_cycles / SCHEDULERS


def _pipe_cycles(count: Mapping[str, float], constants: Constants, card: Card) -> float:
    """Loads, stores, shuffles and barriers share one pipe in each SM."""
    slots = sum(count[name] for name in PIPE_INSTRUCTIONS)
    slots += count["barriers"] * constants.barrier_slots
    slots += _atomic_turns(count, "shared_atomic_lanes")
    return slots * WARP / card.multiprocessor.load_store_lanes


def _serial_cycles(count: Mapping[str, float], constants: Constants) -> float:
    """What the blocks would take one after another, apart from their waits for global loads."""
    division_share = count["divisions"] / max(count["warp_instructions"], 1)
    instructions = count["block_instructions"] * (1 + division_share * DIVISION_INSTRUCTIONS)
    waits = count["block_shared_loads"] + count["block_barriers"]
    return instructions * constants.dependent_cycles + waits * SHARED_LATENCY_CYCLES


def _atomic_turns(count: Mapping[str, float], lanes: str) -> float:
    """In one memory space. Every warp is taken to aim at the same addresses, as in a reduction."""
    share = count[lanes] / max(count["global_atomic_lanes"] + count["shared_atomic_lanes"], 1)
    return (count["atomics"] + count["atomic_conflicts"]) * share
