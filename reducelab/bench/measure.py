"""Verify and time each library on each job, with the same data and the same timer."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from reducelab.bench.cub import Cub
from reducelab.bench.inputs import Inputs, inputs_for
from reducelab.bench.jobs import Job
from reducelab.bench.library import Calls, DeviceArray, Library
from reducelab.bench.ours import Ours
from reducelab.bench.peers import CuPy, GpuArray, PyTorch
from reducelab.devices.choose import choose_device
from reducelab.devices.driver import GpuUnavailable
from reducelab.errors import ReducelabError
from reducelab.harness.host_memory import require_memory
from reducelab.harness.ladder import Progress

if TYPE_CHECKING:
    from reducelab.devices.gpu import GpuDevice

PEERS: tuple[type[Library], ...] = (Cub, PyTorch, CuPy, GpuArray)
CALLING_S = 0.05
FEWEST_CALLS, MOST_CALLS = 3, 1001
NO_MEMORY = "lack of memory"


@dataclass(frozen=True)
class Measurement:
    job: Job
    library: str
    status: Literal["ok", "wrong", "failed"]
    time_us: float | None = None
    """Of its kernels, with a cold L2. Only a right answer is timed."""
    spread_us: float | None = None
    call_us: float | None = None
    """Of the whole Python call, until the answer is on the host."""
    waited: bool = False
    """It waits for the card in mid-call, so `time_us` holds some of the host's time too."""
    message: str = ""
    form: str = ""
    """The name of one of the library's best forms. Its usual calls have none."""

    @property
    def gbps(self) -> float | None:
        return self.job.nbytes / self.time_us / 1e3 if self.time_us else None

    @property
    def call_gbps(self) -> float | None:
        return self.job.nbytes / self.call_us / 1e3 if self.call_us else None


@dataclass
class Benchmark:
    """The caller collects what `run` yields in `results`."""

    device: "GpuDevice"
    reduce: Callable[..., Any]
    """`reducelab.reduce`, which lies above this layer."""
    jobs: Sequence[Job]
    peers: Sequence[type[Library]] = PEERS
    seconds: float | None = None
    """No job is started after this long."""
    evaluate: Callable[..., Any] | None = None
    """`reducelab.evaluate`, for the jobs that are formulas."""
    results: list[Measurement] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    """The libraries that could not be loaded, and why."""
    skipped: dict[Job, str] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return self.right and not self.too_large

    @property
    def too_large(self) -> list[Job]:
        return [job for job, why in self.skipped.items() if why == NO_MEMORY]

    @property
    def right(self) -> bool:
        """Whether our own answers were all right. A peer's fault is only reported."""
        return all(each.status == "ok" for each in self.results if each.library == Ours.name)

    def run(self, progress: Progress = lambda *_: None) -> Iterator[Measurement]:
        start = time.monotonic()
        with self.device.context, ExitStack() as closing:
            libraries: list[Library] = [Ours(self.device, self.reduce, self.evaluate)]
            self.versions[Ours.name] = Ours.version
            for kind in self.peers:
                progress(f"loading {kind.name}", 0)
                libraries += self._load(kind, closing)
            for done, job in enumerate(self.jobs):
                progress(str(job), done / len(self.jobs))
                if self.seconds is not None and time.monotonic() - start > self.seconds:
                    self.skipped[job] = "the time limit"
                elif not self._fits(job):
                    self.skipped[job] = NO_MEMORY
                else:
                    yield from self._run_job(job, libraries)

    def _load(self, kind: type[Library], closing: ExitStack) -> list[Library]:
        try:
            library = kind(self.device, closing)
        except ModuleNotFoundError as error:
            self.absent[kind.name] = f"{error.name} is not installed"
        except Exception as error:
            self.absent[kind.name] = _one_line(error)
        else:
            self.versions[kind.name] = library.version
            return [library]
        return []

    def _fits(self, job: Job) -> bool:
        try:
            require_memory(job.n, job.nbytes // job.n, job.n // job.shape[-1])
        except ReducelabError:
            return False
        # Half as much again, for the outputs and the libraries' scratch memory.
        return 1.5 * job.nbytes <= self.device.free_bytes()

    def _run_job(self, job: Job, libraries: list[Library]) -> Iterator[Measurement]:
        inputs = inputs_for(job)
        arrays = list(inputs.arrays.values())
        memory = np.concatenate(arrays, axis=None) if len(arrays) > 1 else arrays[0]
        buffer = self.device.upload(memory, "in")
        try:
            starts = accumulate((each.nbytes for each in arrays), initial=buffer.address)
            x, *others = (
                DeviceArray(at, a.shape, a.dtype) for a, at in zip(arrays, starts, strict=False)
            )
            x = replace(x, others=tuple(others))
            for library in libraries:
                with self.device.context, ExitStack() as closing:
                    measurements = list(self._run_library(library, job, inputs, x, closing))
                yield from measurements
        finally:
            self.device.free(buffer)

    def _run_library(
        self, library: Library, job: Job, inputs: Inputs, x: DeviceArray, closing: ExitStack
    ) -> Iterator[Measurement]:
        form = ""
        try:
            with self.device.context:  # which turns the driver's errors into ours
                if calls := library.prepare(job, x, closing):
                    yield self._measure(Measurement(job, library.name, "ok"), calls, inputs)
                # A best form may take seconds to compile, so only a case's largest size gets them.
                if job.n == max(each.n for each in self.jobs if each.workload == job.workload):
                    form = "best form"
                    for form, calls in library.best_forms(job, x, closing).items():
                        blank = Measurement(job, library.name, "ok", form=form)
                        yield self._measure(blank, calls, inputs)
        except Exception as error:
            if self.device.context.closed:  # a kernel faulted, so nothing more can run
                raise ReducelabError(f"{library.name}, on {job}: {error}") from error
            yield Measurement(job, library.name, "failed", message=_one_line(error), form=form)

    def _measure(self, blank: Measurement, calls: Calls, inputs: Inputs) -> Measurement:
        answers = [np.asarray(each) for each in calls.whole()]
        if wrong := inputs.judge(answers):
            return replace(blank, status="wrong", message=wrong.message)
        timing = self.device.time_call(calls.queue)
        return replace(
            blank,
            time_us=timing.total_us,
            spread_us=timing.spread_us,
            call_us=_call_us(calls.whole),
            waited=timing.waited,
        )


def choose_gpu() -> "GpuDevice":
    try:
        return cast("GpuDevice", choose_device("gpu"))
    except GpuUnavailable as error:
        raise ReducelabError(
            f"bench needs a GPU, and {error.reason}: `reducelab sweep 9` gives modelled times"
        ) from None


def choose_peers(names: str) -> list[type[Library]]:
    known = {peer.name.lower(): peer for peer in PEERS}
    wanted = dict.fromkeys(filter(None, (name.strip().lower() for name in names.split(","))))
    if unknown := [name for name in wanted if name not in known]:
        raise ReducelabError(f"there is no peer {unknown[0]!r}: choose from {', '.join(known)}")
    return [known[name] for name in wanted]


def _call_us(whole: Callable[[], Any]) -> float:
    times: list[float] = []
    while len(times) < FEWEST_CALLS or (len(times) < MOST_CALLS and sum(times) < CALLING_S):
        start = time.perf_counter()
        whole()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def _one_line(error: Exception) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
