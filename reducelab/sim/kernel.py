"""Launch a kernel on the simulator."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from reducelab.errors import ReducelabError
from reducelab.sim.batch import Batch, Dimensions, Launch
from reducelab.sim.faults import Stop
from reducelab.sim.lanes import Array
from reducelab.sim.layout import allocate_globals, lay_out_scratch, unpack_arguments
from reducelab.sim.memory import Memory
from reducelab.sim.observers.counters.counter import CounterObserver
from reducelab.sim.observers.events import Observer
from reducelab.sim.observers.races.checker import RaceObserver
from reducelab.sim.observers.races.reports import report_races
from reducelab.sim.outcome import Outcome
from reducelab.sim.ptx.narrow_index import narrow_indices
from reducelab.sim.ptx.program import load_program
from reducelab.sim.region import slot_of
from reducelab.sim.scheduler import Scheduler

MAX_THREADS_PER_BLOCK = 1024
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_SHARED_BYTES = 227 * 1024  # an H100's
MAX_LOCAL_BYTES = 512 * 1024
MAX_VARIABLE_BYTES = 1 << 30

# A batch is as large as keeps the cost of Python small and the tables in the processor's cache.
BATCH_THREADS = 1 << 19
BATCH_BLOCKS = 1 << 13
BATCH_SCRATCH_BYTES = 1 << 26

# Unless told otherwise, allow what one thread would need to read everything by itself.
_WORK_FOR_ANY_LAUNCH = 3_000_000
_WORK_PER_BYTE = 16

# glibc returns freed memory to the system, and faults it in again for the next table, until it
# has seen a large block freed. Showing it one makes arithmetic on tables several times faster.
np.empty(2**25 - 2**16, np.uint8)


class Kernel:
    def __init__(self, ptx: str, entry: str, memory: Memory, source: str | None = None) -> None:
        self._program = load_program(ptx, entry, source)
        self._memory = memory
        if sum(variable.nbytes for variable in self._program.variables) > MAX_VARIABLE_BYTES:
            raise ReducelabError("the kernel's variables take more than the limit of 1 GiB")
        self._globals = allocate_globals(self._program.variables, memory)

    def close(self) -> None:
        while self._globals:
            self._memory.free(self._globals.popitem()[1])

    def launch(
        self,
        grid: Dimensions,
        block: Dimensions,
        arguments: Sequence[np.generic] | bytes,
        shared: int = 0,
        *,
        count: bool = True,
        observers: Sequence[Observer] = (),
        order_seed: int | None = None,
        work_limit: int | None = None,
        progress: Callable[[float], None] | None = None,
    ) -> Outcome:
        """Faults come back as findings. `order_seed` shuffles the order in which blocks run."""
        program = self._program
        scratch = lay_out_scratch(program.variables, shared)
        self._validate(grid, block, scratch.static_shared + shared, scratch.local)
        threads, blocks = math.prod(block), math.prod(grid)
        scratch_bytes = scratch.static_shared + shared + scratch.local * threads
        width = min(
            BATCH_THREADS // threads, BATCH_BLOCKS, BATCH_SCRATCH_BYTES // (scratch_bytes + 1) + 1
        )
        order = (
            None if order_seed is None else np.random.default_rng(order_seed).permutation(blocks)
        )

        def numbers(start: int, stop: int) -> Array:
            return np.arange(start, stop) if order is None else order[start:stop]

        races, counters = RaceObserver(program.dataflow), CounterObserver()
        with self._parameters(arguments) as (addresses, nbytes), np.errstate(all="ignore"):
            launch = Launch(
                program,
                self._memory,
                grid,
                block,
                shared,
                addresses | self._globals | scratch.addresses,
                scratch.slots,
                [races, *[counters] * count, *observers],
                work_limit or _WORK_FOR_ANY_LAUNCH + _WORK_PER_BYTE * nbytes + threads * blocks,
            )
            finished = True
            try:
                for start in range(0, blocks, width):
                    _run_batch(Batch(launch, numbers(start, min(start + width, blocks))), races)
                    if progress:
                        progress(min(1, (start + width) / blocks))
            except Stop:
                finished = False
            report_races(races.races(), launch.faults, lambda at: int(numbers(at, at + 1)[0]))
            launch.work += races.work
        for place in narrow_indices(program):
            message = f"a 32-bit index is compared with a 64-bit size at {place}"
            launch.faults.report("narrow index", [place], message)
        totals, lines = counters.results() if count else ({}, {})
        return Outcome(
            findings=launch.faults.findings(),
            notes=launch.faults.notes(),
            counters=totals,
            lines=lines,
            printed="".join(launch.printed),
            static_shared=scratch.static_shared,
            work=launch.work,
            finished=finished,
        )

    @contextmanager
    def _parameters(
        self, arguments: Sequence[np.generic] | bytes
    ) -> Iterator[tuple[dict[str, int], int]]:
        """Put the arguments in memory, and watch whatever the kernel may write to.

        Gives the parameters' addresses, and the size of all that they point to.
        """
        program, memory = self._program, self._memory
        reachable = {name: [address] for name, address in self._globals.items()}
        addresses = {}
        pieces = unpack_arguments(program.parameters, arguments)
        for parameter, piece in zip(program.parameters, pieces, strict=True):
            data = np.frombuffer(piece, np.uint8)
            addresses[parameter.name] = memory.add("an argument", "param", data, defined=True).base
            reachable[parameter.name] = np.frombuffer(piece, np.uint64, len(piece) // 8).tolist()
        nbytes = 0
        for name, pointers in reachable.items():
            for pointer in pointers:
                if allocation := memory.allocations.get(slot_of(pointer)):
                    allocation.watched |= name in program.dataflow.written_symbols
                    nbytes += allocation.nbytes
        try:
            yield addresses, nbytes
        finally:
            for address in addresses.values():
                memory.free(address)
            for allocation in memory.allocations.values():
                allocation.settle()

    def _validate(self, grid: Dimensions, block: Dimensions, shared: int, local: int) -> None:
        threads, most = math.prod(block), self._program.max_threads or MAX_THREADS_PER_BLOCK
        if min(block) < 1 or threads > most:
            raise ReducelabError(
                f"this kernel's block must have 1 to {most} threads, not {threads}"
            )
        if any(not 1 <= size <= limit for size, limit in zip(grid, MAX_GRID, strict=True)):
            raise ReducelabError(f"a grid must be between (1, 1, 1) and {MAX_GRID}, not {grid}")
        if shared > MAX_SHARED_BYTES:
            raise ReducelabError(
                f"a block needs {shared:,} bytes of shared memory; "
                f"no card has over {MAX_SHARED_BYTES:,}"
            )
        if local > MAX_LOCAL_BYTES:
            raise ReducelabError(
                f"a thread needs {local:,} bytes of local memory; "
                f"no card has over {MAX_LOCAL_BYTES:,}"
            )


def _run_batch(batch: Batch, races: RaceObserver) -> None:
    for observer in batch.observers:
        observer.on_batch(batch.lanes, batch.blocks)
    try:
        Scheduler(batch).run()
    finally:
        if batch.faults.hung:
            races.cut_short()
        for observer in batch.observers:
            observer.on_batch_end()
