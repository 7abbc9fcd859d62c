"""What a run is asked to do."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray

DEFAULT_N = 2**22
DEFAULT_DTYPE = "f32"
DEFAULT_OP = "sum"
DEFAULT_BLOCK = 128


@dataclass(frozen=True)
class Settings:
    """The command's flags. None means not given: the kernel, the input or a default decides."""

    n: int | None = None
    dtype: str | None = None
    op: str | None = None
    """A name, the path of a reader's .cuh file, or several of those with commas between."""
    input: "str | Path | NDArray[Any] | None" = None
    """A .npy file or an array, in place of generated values."""
    seed: int = 0
    sizes: tuple[tuple[int, ...], ...] = ()
    """The only sizes or shapes for `check` to try."""
    include_dirs: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()

    # These override the keys of the same names in a kernel's launch line.
    computes: str | None = None
    block: int | str | None = None
    per_thread: int | None = None
    grid: int | str | None = None
    shared: int | str | None = None
    output: str | None = None
    kernel: str | None = None
    rows_per_block: int | None = None
    multiple_of: int | str | None = None

    shape: tuple[int, ...] | None = None

    # These need a kernel that reduces along axes.
    axis: tuple[int, ...] | None = None
    keepdims: bool = False
    factor: int | None = None
    predicate: bool = True
