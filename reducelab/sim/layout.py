"""Give a kernel's variables and parameters their places in memory."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reducelab.errors import ReducelabError
from reducelab.sim.instructions.types import DTYPES
from reducelab.sim.memory import Memory
from reducelab.sim.observers.counters.banks import BANK_BYTES, BANKS
from reducelab.sim.operands import immediate
from reducelab.sim.ptx.syntax import Variable
from reducelab.sim.region import FIRST_LOCAL_SLOT, base_of, source_name


class ScratchLayout(NamedTuple):
    addresses: dict[str, int]
    slots: dict[int, tuple[str, str, int, int]]
    static_shared: int
    local: int
    """Bytes for each thread."""


def lay_out_scratch(variables: Sequence[Variable], dynamic_shared: int) -> ScratchLayout:
    addresses, slots = {}, dict[int, tuple[str, str, int, int]]()
    used = {"shared": 0, "local": 0}
    dynamic = None
    for variable in sorted(variables, key=lambda variable: variable.external):
        if variable.space not in used:
            continue
        if variable.external and dynamic:  # every `extern __shared__` array is the same one
            addresses[variable.name] = dynamic
            continue
        start = used[variable.space] + -used[variable.space] % max(
            variable.align, 16 * variable.external
        )
        shared = variable.space == "shared"
        slot = -1 - sum(s < 0 for s in slots) if shared else FIRST_LOCAL_SLOT + len(slots)
        # Each has a slot to itself, but starts in the bank that it would on a card.
        base = addresses[variable.name] = base_of(slot) + start % (BANKS * BANK_BYTES)
        nbytes = dynamic_shared if variable.external else variable.nbytes
        slots[slot] = source_name(variable.name), variable.space, base, nbytes
        if variable.external:
            dynamic = base
        else:
            used[variable.space] = start + nbytes
    return ScratchLayout(addresses, slots, used["shared"], used["local"])


def allocate_globals(variables: Sequence[Variable], memory: Memory) -> dict[str, int]:
    """`__device__` and `__constant__` variables start as zeros, or as their initial values."""
    addresses = {
        v.name: memory.add(
            source_name(v.name), v.space, np.zeros(v.nbytes, np.uint8), defined=True
        ).base
        for v in variables
    }
    for variable in variables:
        dtype = DTYPES[variable.element]
        values = [immediate(_constant(text, addresses), dtype) for text in variable.initial]
        memory.write(addresses[variable.name], np.array(values, dtype))
    return addresses


def _constant(text: str, addresses: dict[str, int]) -> str:
    """An initial value may be an address, `generic(table)+8`, or one byte of one, `0xFF00(…)`."""
    found = re.fullmatch(r"(?:(0x\w+)\()?(?:generic\()?([A-Za-z_$][\w$]*)\)?(?:\+(\d+))?\)?", text)
    if not found:
        return text
    address = addresses.get(found[2], 0) + int(found[3] or 0)
    mask = int(found[1] or "-1", 0)
    return str((address & mask) // (mask & -mask))


def unpack_arguments(
    parameters: Sequence[Variable], arguments: Sequence[np.generic] | bytes
) -> list[bytes]:
    """Each parameter's bytes, from NumPy scalars or from one buffer packed as a C struct is."""
    if isinstance(arguments, bytes):
        pieces, offset = [], 0
        for parameter in parameters:
            offset += -offset % parameter.align
            pieces.append(arguments[offset : offset + parameter.nbytes])
            offset += parameter.nbytes
    else:
        pieces = [argument.tobytes() for argument in arguments]
    given, wanted = [len(piece) for piece in pieces], [p.nbytes for p in parameters]
    if given != wanted:
        raise ReducelabError(f"the kernel takes arguments of {wanted} bytes, but was given {given}")
    return pieces
