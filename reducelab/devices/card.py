"""A card: the facts on its datasheet, and the limits that its compute capability implies."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

from msgspec import Meta

from reducelab.errors import ReducelabError
from reducelab.validation import Text, validate

CARDS = Path(__file__).parent / "cards"
WARP = 32
LARGEST_FILE = 1 << 20


class Multiprocessor(NamedTuple):
    """What one SM holds at once, and how many lanes its load/store pipe takes in a cycle."""

    threads: int
    blocks: int
    shared_kib: int
    load_store_lanes: int


# From the CUDA Programming Guide's table of compute capabilities and the architecture whitepapers.
MULTIPROCESSORS = {
    (3, 0): Multiprocessor(2048, 16, 48, 32),
    (5, 0): Multiprocessor(2048, 32, 64, 32),
    (5, 2): Multiprocessor(2048, 32, 96, 32),
    (6, 0): Multiprocessor(2048, 32, 64, 16),
    (6, 1): Multiprocessor(2048, 32, 96, 32),
    (7, 0): Multiprocessor(2048, 32, 96, 32),
    (7, 5): Multiprocessor(1024, 16, 64, 16),
    (8, 0): Multiprocessor(2048, 32, 164, 32),
    (8, 6): Multiprocessor(1536, 16, 100, 16),
    (8, 7): Multiprocessor(1536, 16, 164, 16),
    (8, 9): Multiprocessor(1536, 24, 100, 16),
    (9, 0): Multiprocessor(2048, 32, 228, 32),
    (11, 0): Multiprocessor(1536, 24, 228, 16),
    (12, 0): Multiprocessor(1536, 24, 100, 16),
}


@dataclass(frozen=True)
class Card:
    """A file's figures must lie in these ranges, which catch one that is in the wrong unit."""

    name: Text
    compute_capability: str
    sms: Annotated[int, Meta(ge=1, le=10_000)]
    clock_mhz: Annotated[float, Meta(ge=50, le=20_000)]
    bandwidth_gbs: Annotated[float, Meta(ge=5, le=200_000)]
    """The peak of its memory, in 10^9 bytes a second."""
    l2_mib: Annotated[float, Meta(ge=0, le=10_000)]

    @property
    def capability(self) -> tuple[int, int]:
        major, minor = self.compute_capability.split(".")
        return int(major), int(minor)

    @property
    def arch(self) -> str:
        """The name that compilers give it, such as `sm_86`."""
        return "sm_{}{}".format(*self.capability)

    @property
    def multiprocessor(self) -> Multiprocessor:
        """A capability that is not in the table is taken to be like the one before it."""
        earlier = [known for known in MULTIPROCESSORS if known <= self.capability]
        return MULTIPROCESSORS[max(earlier, default=min(MULTIPROCESSORS))]

    @property
    def threads_per_sm(self) -> int:
        return self.multiprocessor.threads

    @property
    def blocks_per_sm(self) -> int:
        return self.multiprocessor.blocks

    def resident_blocks(self, block: int, shared_bytes: int = 0) -> int:
        """How many blocks of `block` threads one SM runs at once. Registers are not counted."""
        sm = self.multiprocessor
        by_threads = sm.threads // WARP // -(-block // WARP)
        by_shared = sm.shared_kib * 1024 // max(shared_bytes, 1)
        return max(1, min(sm.blocks, by_threads, by_shared))


def built_in_cards() -> list[Card]:
    return sorted(map(read_card, CARDS.glob("*.toml")), key=lambda card: card.capability)


def load_card(name_or_path: str | Path | Card) -> Card:
    """A built-in card, named in any case and spacing, or the card in a TOML file."""
    if isinstance(name_or_path, Card):
        return name_or_path
    text = str(name_or_path)
    if isinstance(name_or_path, Path) or text.lower().endswith(".toml"):
        return read_card(Path(text))
    name = re.sub(r"nvidia|geforce|tesla|[\s_-]", "", text.lower())
    for path in CARDS.glob("*.toml"):
        if name in (path.stem, path.stem.removeprefix("rtx")):
            return read_card(path)
    names = ", ".join(sorted(path.stem for path in CARDS.glob("*.toml")))
    raise ReducelabError(f"there is no card {text!r}: choose from {names}, or give a .toml file")


def read_card(path: Path) -> Card:
    wrong = f"the card file {path} is wrong"
    try:
        with path.expanduser().open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(LARGEST_FILE + 1)
        if len(text) > LARGEST_FILE:
            raise ReducelabError(f"{wrong}: it is over 1 MiB")
        facts = {key.lower(): value for key, value in tomllib.loads(text).items()}
    except OSError as error:
        raise ReducelabError(f"cannot read the card file {path}: {error.strerror}") from None
    except ValueError as error:
        raise ReducelabError(f"the card file {path} is not TOML in UTF-8: {error}") from None
    # As text, since 8.6 is easily written without its quotes.
    facts |= {key: str(facts[key]).strip() for key in facts.keys() & {"name", "compute_capability"}}
    card = validate(facts, Card, wrong, strict=False)
    if not card.name.isprintable():
        raise ReducelabError(f'{wrong}: name must be one line of text, such as "RTX 3090"')
    if not re.fullmatch(r"[0-9]{1,2}\.[0-9]", card.compute_capability):
        raise ReducelabError(f'{wrong}: compute_capability must be like "8.6"')
    return card


CARD_FIELDS = {
    "name": "The card's name.",
    "compute_capability": "Such as `7.5`.",
    "sms": "Its streaming multiprocessors.",
    "clock_mhz": "Its clock.",
    "bandwidth_gbs": "The peak bandwidth of its memory, in 10^9 bytes a second.",
    "l2_mib": "The size of its L2 cache.",
}
