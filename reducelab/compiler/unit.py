"""What a compiler is given."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Unit:
    """One kernel's device code, with everything that decides what it compiles to."""

    text: str
    """Device code only, with the line numbers of the file that it came from."""
    path: Path
    """Where it came from. Quoted includes are looked for beside it first."""
    kernel: str = "reduce"
    """The kernel as C++ names it, such as `reduce` or `blockSum<float, 256>`."""
    defines: tuple[tuple[str, str], ...] = ()
    include_dirs: tuple[Path, ...] = ()
    headers: tuple[tuple[str, str], ...] = ()
    """Headers that exist only in memory, as (name, text)."""
    confined: bool = False
    """Untrusted code: it may include only its own folder, `include_dirs` and CUDA's headers."""
    optimised: bool = True
    """If not, NVRTC keeps each statement at its own line. That is for placing blame only."""
