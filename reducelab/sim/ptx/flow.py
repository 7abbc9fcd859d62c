"""Basic blocks, the order to run them in, and which registers are live in each."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache

from reducelab.sim.ptx.syntax import CLOSING_BRACE, Instruction, Symbol

_LEAVES = ("exit", "trap", "assert", "call")


class BasicBlock:
    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self.successors: list[BasicBlock] = []
        """After a guarded branch: where it goes if taken, then if not."""
        self.index = 0
        """Of all the blocks that have threads waiting, the lowest runs first."""
        self.loop: list[BasicBlock] = []
        """Set on the empty block that ends a turn of a loop: the loop's blocks, head first."""
        self.live: frozenset[str] = frozenset()
        """Registers whose values on entry may yet be read."""
        self.writes: frozenset[str] = frozenset()

    @property
    def live_after(self) -> frozenset[str]:
        return frozenset[str]().union(*(successor.live for successor in self.successors))


def basic_blocks(body: Sequence[Instruction | str]) -> list[BasicBlock]:
    """The reachable blocks, in an order in which threads that part meet again soonest."""
    return _numbered(_ordered(_cut(body)))


def cut_before(blocks: list[BasicBlock], starts: Collection[Instruction]) -> list[BasicBlock]:
    """Cut the blocks further, so that each of these instructions starts one."""
    pieces = {block: [block] for block in blocks}
    for block, made in pieces.items():
        instructions, block.instructions = block.instructions, []
        for instruction in instructions:
            if instruction in starts and made[-1].instructions:
                made.append(BasicBlock())
                made[-1].successors, made[-2].successors = made[-2].successors, [made[-1]]
            made[-1].instructions.append(instruction)
    for block in blocks:
        block.loop = [piece for member in block.loop for piece in pieces[member]]
    return _numbered([piece for block in blocks for piece in pieces[block]])


def _numbered(blocks: list[BasicBlock]) -> list[BasicBlock]:
    for index, block in enumerate(blocks):
        block.index = index
    _find_live_registers(blocks)
    return blocks


def instructions_in(blocks: Iterable[BasicBlock]) -> list[Instruction]:
    return [instruction for block in blocks for instruction in block.instructions]


def exits_of(turn: BasicBlock) -> list[Instruction]:
    """The branches that leave a loop."""
    members = {*turn.loop, turn}
    return [b.instructions[-1] for b in turn.loop if not members.issuperset(b.successors)]


def feeding(
    instructions: Iterable[Instruction],
    names: Iterable[str],
    look_through: Callable[[Instruction], bool] = lambda _: True,
) -> set[Instruction]:
    """Those of the instructions whose results can end up in these registers."""
    return traced_back(writers_of(instructions), names, look_through)


def writers_of(instructions: Iterable[Instruction]) -> dict[str, list[Instruction]]:
    writers = defaultdict(list)
    for instruction in instructions:
        for name in instruction.writes:
            writers[name].append(instruction)
    return dict(writers)


def traced_back(
    writers: dict[str, list[Instruction]],
    names: Iterable[str],
    look_through: Callable[[Instruction], bool],
) -> set[Instruction]:
    """As `feeding`, for a caller that asks of the same instructions many times."""
    found, frontier = set[Instruction](), list(names)
    while frontier:
        for writer in writers.get(frontier.pop(), ()):
            if writer not in found:
                found.add(writer)
                if look_through(writer):
                    frontier += writer.reads
    return found


@lru_cache(maxsize=4096)
def lies_beyond(block: BasicBlock, start: BasicBlock) -> bool:
    """Whether every way from `start` to the end runs the code in `block`, and none leads back."""
    scope = "block" if start.instructions[-1].is_block_barrier else "warp"
    if any(i.name == CLOSING_BRACE and scope in i.modifiers for i in block.instructions):
        return True
    if all(i.name in ("bra", "exit", CLOSING_BRACE) and not i.guard for i in block.instructions):
        return False
    if start in reachable(block):
        return False
    avoiding = reachable(start, avoid=block)
    return block in avoiding and not any(
        each.instructions[-1].name == "exit" for each in avoiding - {block} if each.instructions
    )


@lru_cache(maxsize=4096)
def has_side_entry(turn: BasicBlock, entry: BasicBlock) -> bool:
    """Whether threads can get into a loop without passing its head."""
    return turn in reachable(entry, avoid=turn.loop[0])


def reachable(start: BasicBlock, avoid: BasicBlock | None = None) -> set[BasicBlock]:
    found, frontier = {start}, [start]
    while frontier:
        if (block := frontier.pop()) is not avoid:
            frontier += set(block.successors) - found
            found.update(block.successors)
    return found


def _cut(body: Sequence[Instruction | str]) -> BasicBlock:
    """A block ends wherever threads may part or wait. Returns the first."""
    blocks, labels = [BasicBlock()], {}
    for item in body:
        if isinstance(item, str):
            if blocks[-1].instructions or len(blocks) == 1:
                blocks.append(BasicBlock())
            labels[item] = blocks[-1]
            continue
        blocks[-1].instructions.append(item)
        if item.name in ("bra", *_LEAVES) or item.is_block_barrier or item.is_warp_wide:
            blocks.append(BasicBlock())
    for block, following in itertools.pairwise(blocks):
        last = block.instructions[-1] if block.instructions else None
        if last and last.name == "bra" and isinstance(label := last.operands[0], Symbol):
            block.successors = [labels[label.name], *([following] if last.guard else [])]
        elif not (last and last.name in _LEAVES):
            block.successors = [following]
    return blocks[0]


def _ordered(entry: BasicBlock) -> list[BasicBlock]:
    """Reverse postorder, but with each loop in one piece and closed by an end-of-turn block."""
    started, finished = {entry: 0}, dict[BasicBlock, int]()
    latches: dict[BasicBlock, list[BasicBlock]] = {}
    predecessors: dict[BasicBlock, list[BasicBlock]] = {entry: []}
    stack = [(entry, iter(entry.successors))]
    while stack:
        block, successors = stack[-1]
        if (successor := next(successors, None)) is None:
            finished[stack.pop()[0]] = len(finished)
            continue
        predecessors.setdefault(successor, []).append(block)
        if successor not in started:
            started[successor] = len(started)
            stack.append((successor, iter(successor.successors)))
        elif successor not in finished:
            latches.setdefault(successor, []).append(block)

    keys: dict[BasicBlock, list[float]] = {block: [] for block in finished}
    turns = {}
    for head in sorted(latches, key=started.__getitem__):  # outer loops first
        members, frontier = {head}, list(latches[head])
        while frontier:
            block = frontier.pop()
            under_head = started[head] < started[block] and finished[block] < finished[head]
            if under_head and block not in members:
                members.add(block)
                frontier += predecessors[block]
        for block in members:
            keys[block].append(-finished[head])
        turn = turns[head] = BasicBlock()
        turn.successors = [head]
        keys[turn] = [*keys[head], math.inf]
        for latch in latches[head]:
            latch.successors = [turn if s is head else s for s in latch.successors]
    order = sorted(keys, key=lambda block: (*keys[block], -finished.get(block, 0)))
    for head, turn in turns.items():
        turn.loop = order[order.index(head) : order.index(turn)]
    return order


def _find_live_registers(blocks: list[BasicBlock]) -> None:
    for block in blocks:
        needed, written = set[str](), set[str]()
        for instruction in block.instructions:
            needed.update(name for name in instruction.reads if name not in written)
            written.update(instruction.writes)
        block.live, block.writes = frozenset(needed), frozenset(written)
    changed = True
    while changed:
        changed = False
        for block in reversed(blocks):
            live = block.live | (block.live_after - block.writes)
            changed |= len(live) > len(block.live)
            block.live = live
