"""How long each array is at any size, and how large a size the kernel is written for."""

import math
from bisect import bisect_left
from dataclasses import replace
from functools import partial

from reducelab.check.inference.reading import Reading, Shape
from reducelab.check.inference.scout import Scout
from reducelab.compiler.cpp.launch import Launch
from reducelab.sim.region import source_name

SLACK = 1.25
"""An array that is overrun by less than this is taken to be as long as its sizes say."""
INDEXED = 2**12
"""Room for the bins of a histogram, or whatever else the data picks from."""
LONG_ROW = 2**14
MOST_ELEMENTS = 2**20


def with_arrays(scout: Scout, reading: Reading, launch: Launch | None) -> Reading:
    """Halve each size in turn, and see which arrays shrink with it."""
    seen = scout.footprint(reading)
    halves = {name: reading.halved(name) for name in reading.sizes}
    blocks = " * ".join(f"({each})" if len(reading.grid) > 1 else each for each in reading.grid)
    shapes: dict[str, Shape] = {}
    lengths, partials = {}, []
    for array in scout.subject.arrays:
        extent, written = seen.extent(array), scout.subject.is_written(array)
        smaller = {name: scout.footprint(half).extent(array) for name, half in halves.items()}
        sizes = tuple(name for name in halves for _ in range(_power(extent, smaller[name])))
        ratio = extent / reading.product(sizes)
        slots = extent / reading.product(reading.grid)
        by_block = (
            written and slots >= 1 and slots.is_integer() and reading.product(reading.grid) > 1
        )
        by_block &= all(smaller[n] == slots * half.product(half.grid) for n, half in halves.items())
        if by_block and array != seen.main and not (sizes and ratio.is_integer()):
            partials.append(array)
            lengths[array] = blocks if slots == 1 else f"{slots:.0f} * ({blocks})"
            continue
        if _has_scattered_partials(scout, reading, launch, array):
            partials.append(array)
            lengths[array] = blocks
            reading = reading.assuming(
                f"Each block stores one result, so {array} was given one slot for each block."
            )
            continue
        if not extent:  # a fault, or a setting, kept it from being used
            threads = " * ".join(f"({each})" for each in (blocks, *reading.block))
            lengths[array] = " * ".join(reading.sizes or ["1"]) + f" + {threads}"
            continue
        if not sizes and scout.subject.index_arrays and array not in scout.subject.index_arrays:
            lengths[array] = f"{' * '.join(reading.sizes) or 0} + {extent + INDEXED}"
            continue
        if not sizes:
            shapes[array] = (_fixed_length(scout, reading, launch, array),)
        elif ratio <= SLACK and not _has_a_margin(scout, reading, launch, array, sizes):
            shapes[array] = sizes
        elif ratio.is_integer():
            shapes[array] = (*sizes, int(ratio))
        else:
            lengths[array] = " * ".join([*sizes, str(math.ceil(ratio))]) + f" + {extent}"
            reading = reading.doubting(f"the length of {array}")
            continue
        lengths[array] = " * ".join(map(str, shapes[array]))
    if seen.finished and not seen.extent(seen.main) and any(scout.subject.arrays.values()):
        reading = reading.doubting("the arrays' lengths")
    sized = any(isinstance(each, str) for shape in shapes.values() for each in shape)
    totals = [name for name in shapes if shapes[name] == (1,) and scout.subject.is_written(name)]
    if len(reading.sizes) == 1 and not sized and len(shapes.keys() - totals) == 1:
        (array,), (size,) = shapes.keys() - totals, reading.sizes
        reach = reading.product(shapes[array])
        is_one_tile = totals and reach * reading.product(reading.grid) == reading.sizes[size]
        if (partials or is_one_tile) and reach < reading.sizes[size]:  # the index is wrong
            shapes[array], lengths[array] = (size,), size
    return replace(reading, shapes=shapes, lengths=lengths, partials=tuple(partials))


def _has_scattered_partials(
    scout: Scout, reading: Reading, launch: Launch | None, array: str
) -> bool:
    """Whether a block's result goes to `out[i]`, and nothing shows that there is room for that."""
    subject, seen, blocks = scout.subject, scout.footprint(reading), reading.product(reading.grid)
    if len(subject.arrays) != 2 or len(reading.sizes) != 1 or subject.arrays[array] != {"write"}:
        return False
    (size,) = reading.sizes.values()
    if seen.stores[array] != blocks or not 1 < blocks < size == seen.extent(seen.main):
        return False
    passed = launch.arguments.get(array) if launch else None
    if passed and passed.bytes.number and reading.own.keys() == reading.sizes.keys():
        room = passed.bytes.number / subject.element(array).itemsize
        if room >= max(reading.own.values()) - size // blocks:
            return False
    steps = {reading.threads, size // blocks} - {1}
    return (
        (subject.has_block_barrier or subject.has("shfl"))
        and (seen.extent(array) - 1) / (blocks - 1) in steps
        and (_allocated(scout, reading, launch, array) or 0) < seen.extent(array)
    )


def _power(extent: int, at_half: int) -> int:
    """How many of an array's axes have the length that was halved: two, if it is a square."""
    return 2 if 0.2 * extent < at_half < 0.3 * extent else int(at_half < 0.9 * extent)


def _allocated(scout: Scout, reading: Reading, launch: Launch | None, array: str) -> int | None:
    """Its elements, if the file's cudaMalloc can be worked out for the sizes of this reading."""
    argument = launch.arguments.get(array) if launch else None
    if not argument or not argument.bytes.expression:
        return None
    if reading.sizes and not reading.sizes_in(argument.bytes.expression):
        return None
    return reading.number(argument.bytes.expression) // scout.subject.element(array).itemsize


def _has_a_margin(
    scout: Scout, reading: Reading, launch: Launch | None, array: str, sizes: Shape
) -> bool:
    """Whether it is meant to have a little more than its sizes say, as a stencil's input has."""
    extent = scout.footprint(reading).extent(array)
    allowed = array in scout.subject.index_arrays or (
        extent <= (_allocated(scout, reading, launch, array) or 0)
    )
    return allowed and extent > reading.product(sizes)


def _fixed_length(scout: Scout, reading: Reading, launch: Launch | None, array: str) -> int:
    """What the kernel uses, unless it is a little off what the file allocates or its threads."""
    seen = scout.footprint(reading)
    extent = seen.extent(array)
    if allocated := _allocated(scout, reading, launch, array):
        own_grid = launch and reading.product(reading.grid) == math.prod(
            each.number or 0 for each in launch.grid
        )
        if own_grid and not reading.sizes and extent >= allocated / SLACK:
            return allocated
    elif array == seen.main and extent % (threads := reading.threads) == threads - 1 > 1:
        return extent + 1
    return extent


def with_limits(scout: Scout, reading: Reading) -> Reading:
    """A kernel with a thread for each element of a row, and no loop, is for rows that short."""
    main, reading = scout.footprint(reading).main, _doubting_odd_growth(scout, reading)
    for name in reading.sizes:
        shape = reading.shapes.get(main, ())
        if name in (*reading.sizes_in(*reading.grid, *reading.block), *reading.most):
            continue
        if name not in shape:
            continue
        long = reading.at(**dict.fromkeys(reading.sizes_in(*map(str, shape)), 1))
        long = long.at(**{name: max(LONG_ROW, 16 * reading.threads, 2 * reading.sizes[name])})
        if reading.shared and reading.sizes_in(reading.shared):  # a card's limit is the only one
            long = long.at(**{name: max(2 * reading.threads + 64, 2 * reading.sizes[name])})
        if (total := long.product(shape)) > MOST_ELEMENTS:
            continue
        seen = scout.footprint(long)
        if seen.overruns() and not scout.footprint(reading).overruns():
            most = reading.sizes[name]
        elif seen.finished and seen.extent(main) <= total // 2:
            most = seen.extent(main) * long.sizes[name] // total
        else:
            continue
        most = max(most, reading.own.get(name, 1))
        reading = replace(reading, most={**reading.most, name: most}).assuming(
            f"It is not written for {name} above {most:,} with this launch, so none was tried."
        )
    return reading


def _doubting_odd_growth(scout: Scout, reading: Reading) -> Reading:
    """An array that outgrows its shape when a size doubles is not what it was taken for."""
    for name, size in reading.sizes.items():
        double = reading.at(**{name: 2 * size})
        longest = max(map(double.product, reading.shapes.values()), default=0)
        if name in reading.most or reading.sizes_in(*reading.block) or longest > MOST_ELEMENTS:
            continue
        seen = scout.footprint(double)
        for array, shape in reading.shapes.items():
            if seen.extent(array) > 1.5 * double.product(shape):
                return reading.doubting(f"the length of {array}")
    return reading


def within_memory(reading: Reading) -> Reading:
    """With no formula, the judge cannot tell that a small size may mean a huge array."""
    few, most = reading.at(**dict.fromkeys(reading.sizes, 3)), dict(reading.most)
    for name in reading.sizes:
        for size in (2**k for k in range(5, 21)):
            lengths = (few.number(each, {name: 2 * size}) for each in reading.lengths.values())
            if max(lengths, default=0) > 8 * MOST_ELEMENTS:
                most[name] = min(most.get(name, size), size)
                break
    return replace(reading, most=most)


def within_variables(scout: Scout, reading: Reading) -> Reading:
    """A `__device__` array has room for sizes up to some limit."""
    variables = [*scout.subject.variables("global"), *scout.subject.variables("const")]
    names = {source_name(each.name) for each in variables if each.nbytes > 8}

    def overruns(name: str, size: int) -> bool:
        findings = scout.footprint(reading.at(**{name: size})).findings
        return any(
            f.kind == "out-of-bounds" and f.details.get("variable") in names for f in findings
        )

    for name in reading.sizes if names else ():
        others = reading.product(tuple(reading.sizes)) // reading.sizes[name]
        sizes = [2**k for k in range(19) if 2**k * others <= MOST_ELEMENTS // 4]
        if not sizes or not overruns(name, sizes[-1]):
            continue
        if fitting := sizes[: bisect_left(sizes, True, key=partial(overruns, name))]:
            most = max(fitting[-1], reading.own.get(name, 1))
            reading = reading.at(**{name: min(reading.sizes[name], fitting[-1])})
            reading = replace(reading, most={**reading.most, name: most}).assuming(
                f"Its own arrays have limited room, so {name} was kept to {most:,}."
            )
    return reading


def with_shared(scout: Scout, reading: Reading) -> Reading:
    """As much dynamic shared memory as it writes, and at least a word for each thread."""
    dynamic = [source_name(v.name) for v in scout.subject.variables("shared") if v.external]
    if reading.shared is not None or not dynamic:
        return replace(reading, shared=reading.shared or "0")

    def written(trial: Reading) -> int:
        return max(scout.footprint(trial).shared[name] for name in dynamic)

    least = max(written(reading), 4 * reading.threads)
    terms = [str(least)]
    for name, size in reading.sizes.items():
        if (more := written(reading.at(**{name: 2 * size})) - written(reading)) > 0:
            terms.append(f"{-(-more // size)} * {name}")
    if reading.sizes_in(*reading.block):
        terms.append(f"{-(-least // reading.threads)} * ({') * ('.join(reading.block)})")
    return replace(reading, shared=" + ".join(terms))
