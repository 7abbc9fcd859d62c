"""What a program is told when it asks about its card."""

from reducelab.devices.card import WARP, Card, load_card
from reducelab.sim.kernel import MAX_GRID, MAX_THREADS_PER_BLOCK

MAX_BLOCK = (1024, 1024, 64)
DEFAULT_SHARED_BYTES = 48 << 10
"""The most that a block may have unless its kernel opts in to more."""


def most_shared_bytes(card: Card) -> int:
    return card.multiprocessor.shared_kib * 1024 - _reserved_shared(card)


def attributes(card: Card) -> dict[str, int]:
    """By the driver's names. The bus width is assumed, and the memory's clock fitted to it."""
    return {name: value for _, name, value in _table(card)}


def _reserved_shared(card: Card) -> int:
    return 1024 if card.capability >= (8, 0) else 0


def _table(card: Card) -> list[tuple[int, str, int]]:
    bus_bits = 256 if card.bandwidth_gbs < 1200 else 5120
    return [
        (1, "MAX_THREADS_PER_BLOCK", MAX_THREADS_PER_BLOCK),
        *((2 + k, f"MAX_BLOCK_DIM_{axis}", MAX_BLOCK[k]) for k, axis in enumerate("XYZ")),
        *((5 + k, f"MAX_GRID_DIM_{axis}", MAX_GRID[k]) for k, axis in enumerate("XYZ")),
        (8, "MAX_SHARED_MEMORY_PER_BLOCK", DEFAULT_SHARED_BYTES),
        (9, "TOTAL_CONSTANT_MEMORY", 65536),
        (10, "WARP_SIZE", WARP),
        (11, "MAX_PITCH", 2**31 - 1),
        (12, "MAX_REGISTERS_PER_BLOCK", 65536),
        (13, "CLOCK_RATE", round(card.clock_mhz * 1000)),
        (14, "TEXTURE_ALIGNMENT", 512),
        (15, "GPU_OVERLAP", 1),
        (16, "MULTIPROCESSOR_COUNT", card.sms),
        (17, "KERNEL_EXEC_TIMEOUT", 0),
        (18, "INTEGRATED", 0),
        (19, "CAN_MAP_HOST_MEMORY", 1),
        (20, "COMPUTE_MODE", 0),
        (31, "CONCURRENT_KERNELS", 1),
        (32, "ECC_ENABLED", 0),
        (33, "PCI_BUS_ID", 0),
        (34, "PCI_DEVICE_ID", 0),
        (35, "TCC_DRIVER", 0),
        (36, "MEMORY_CLOCK_RATE", round(card.bandwidth_gbs * 1e6 / (2 * bus_bits / 8))),
        (37, "GLOBAL_MEMORY_BUS_WIDTH", bus_bits),
        (38, "L2_CACHE_SIZE", round(card.l2_mib * 2**20)),
        (39, "MAX_THREADS_PER_MULTIPROCESSOR", card.threads_per_sm),
        (40, "ASYNC_ENGINE_COUNT", 2),
        (41, "UNIFIED_ADDRESSING", 1),
        (50, "PCI_DOMAIN_ID", 0),
        (75, "COMPUTE_CAPABILITY_MAJOR", card.capability[0]),
        (76, "COMPUTE_CAPABILITY_MINOR", card.capability[1]),
        (78, "STREAM_PRIORITIES_SUPPORTED", 1),
        (79, "GLOBAL_L1_CACHE_SUPPORTED", 1),
        (80, "LOCAL_L1_CACHE_SUPPORTED", 1),
        (81, "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR", card.multiprocessor.shared_kib * 1024),
        (82, "MAX_REGISTERS_PER_MULTIPROCESSOR", 65536),
        (83, "MANAGED_MEMORY", 1),
        (84, "MULTI_GPU_BOARD", 0),
        (89, "CONCURRENT_MANAGED_ACCESS", 1),
        (95, "COOPERATIVE_LAUNCH", 1),
        (97, "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN", most_shared_bytes(card)),
        (106, "MAX_BLOCKS_PER_MULTIPROCESSOR", card.blocks_per_sm),
        (111, "RESERVED_SHARED_MEMORY_PER_BLOCK", _reserved_shared(card)),
        (115, "MEMORY_POOLS_SUPPORTED", 1),
    ]


NUMBERS = {name: number for number, name, _ in _table(load_card("t4"))}
"""Each attribute's number in cuda.h, which is the same for every card."""
