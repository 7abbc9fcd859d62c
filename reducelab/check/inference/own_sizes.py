"""Whether a fault shows at the sizes that the file itself uses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from reducelab.check.inference.reading import Reading, Sizes
from reducelab.findings import Finding

MOST_ELEMENTS = 2**19
LAP = 2**17

Trial = Callable[[Sizes], Sequence[Finding] | None]
"""The kernel's faults at these sizes. None if it could not be tried there."""


def like_its_own(reading: Reading) -> dict[str, int] | None:
    """The file's own sizes, less as many whole tiles as make them quick to simulate."""
    if not reading.sizes or any(name not in reading.own for name in reading.sizes):
        return None
    sizes = {name: reading.own[name] for name in reading.sizes}
    in_grid = reading.sizes_in(*reading.grid)
    for name in sorted(sizes, key=lambda each: each not in in_grid):
        longest = max((reading.product(each, sizes) for each in reading.shapes.values()), default=0)
        capped = reading.product(reading.grid, {name: 2**30}) == reading.product(
            reading.grid, {name: 2**31}
        )
        whole = LAP if capped else reading.sizes[name]
        if longest > MOST_ELEMENTS and sizes[name] > 2 * whole:
            sizes[name] = whole + sizes[name] % whole
    return sizes


def with_own_sizes(findings: Sequence[Finding], reading: Reading, trial: Trial) -> list[Finding]:
    """Each fault that only some sizes show says whether the file's own are among them."""
    if not reading.sizes or reading.multiple_of:
        return list(findings)
    whole = trial(reading.sizes)
    sizes = like_its_own(reading)
    own = trial(sizes) if sizes else None
    told = []
    for finding in findings:
        safe = None if own is None else not shows(finding, own)
        if own is not None:
            name = _spelt({name: reading.own[name] for name in reading.sizes})
            how = (
                ""
                if sizes and sizes.items() <= reading.own.items()
                else " (tried with fewer whole tiles)"
            )
            sentence = (
                f"The file's own size, {name}, is safe from this{how}"
                if safe
                else f"It shows at the file's own size too, {name}{how}"
            )
        else:
            sentence = (
                f"It does not show at {_spelt(reading.sizes)}. The file does not say what sizes it "
                "uses: give them with --n, or promise whole tiles with multiple_of"
            )
        details = finding.details | {"own_sizes_safe": safe}
        depends = safe or (whole is not None and not shows(finding, whole))
        message = f"{finding.message}. {sentence}" if depends else finding.message
        told.append(replace(finding, message=message, details=details))
    return told


def shows(finding: Finding, among: Sequence[Finding]) -> bool:
    """Whether the same fault is there. Any other fault may stand in for a wrong answer."""
    faults = [each for each in among if each.kind != "unsupported"]
    if finding.kind == "wrong-result":
        return bool(faults)
    return any(
        each.kind == finding.kind
        and (not each.lines or not set(each.lines).isdisjoint(finding.lines))
        for each in faults
    )


def _spelt(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name} = {size:,}" for name, size in sizes.items())
