"""Flatten a kernel into one list of instructions in which only branches are guarded."""

import itertools
import math
import re
from collections import defaultdict

from reducelab.sim.ptx.syntax import (
    CLOSING_BRACE,
    DEFERRED,
    Address,
    Function,
    Group,
    Immediate,
    Instruction,
    Module,
    Operand,
    Place,
    Register,
    Symbol,
    Variable,
)

MAX_CALL_DEPTH = 40
MAX_RECURSIVE_INSTRUCTIONS = 20_000

_BUILT_IN = {"vprintf": "printf", "__assertfail": "assert"}


class Lowering:
    """Calls are inlined, and their parameters become variables of the calling thread."""

    def __init__(self, module: Module, kernel: Function) -> None:
        self.module = module
        self.body: list[Instruction | str] = []
        self.variables: dict[str, Variable] = {v.name: v for v in module.variables}
        self._numbers = itertools.count(1)
        self._pointed_to = _pointed_to(module)
        self._depth = _affordable_depth(module)
        self._inline(kernel, {}, Place(0), ())
        self._emit("exit", (), Place(0))

    def _emit(
        self,
        opcode: str,
        operands: tuple[Operand, ...],
        place: Place,
        guard: Register | None = None,
    ) -> None:
        self.body.append(Instruction(opcode, operands, place, guard, synthetic=True))

    def _inline(
        self, function: Function, names: dict[str, str], caller: Place, stack: tuple[str, ...]
    ) -> None:
        suffix = f"#{next(self._numbers)}" if stack else ""
        for variable in function.variables:
            if variable.space in ("local", "param"):
                names[variable.name] = variable.name + suffix
                variable = variable._replace(name=variable.name + suffix, space="local")
            self.variables[variable.name] = variable
        names |= {label: label + suffix for label in function.body if isinstance(label, str)}
        tables = {
            label + suffix: targets.operands
            for label, targets in itertools.pairwise(function.body)
            if isinstance(label, str) and isinstance(targets, Instruction)
            if targets.name == "branchtargets"
        }

        def rename(operand: Operand) -> Operand:
            if isinstance(operand, Register):
                return operand._replace(name=operand.name + suffix)
            if isinstance(operand, Symbol):
                return Symbol(names.get(operand.name, operand.name))
            if isinstance(operand, Address):
                return operand._replace(base=rename(operand.base))  # type: ignore[arg-type]
            return Group(tuple(map(rename, operand.items))) if type(operand) is Group else operand

        end = Symbol(f"$end{suffix}")
        for item in function.body:
            if isinstance(item, str):
                self.body.append(item + suffix)
                continue
            place = item.place if item.place.line or not caller.line else caller
            operands = tuple(map(rename, item.operands)) if suffix else item.operands
            guard = item.guard and item.guard._replace(name=item.guard.name + suffix)
            if item.name == "bra":
                self.body.append(Instruction("bra", operands, place, guard))
                continue
            skip = f"$skip{next(self._numbers)}"
            if guard:
                self._emit("bra", (Symbol(skip),), place, guard._replace(negated=not guard.negated))
            if item.name == "ret":
                self.body.append(Instruction("bra", (end,), place))
            elif item.name == "call":
                self._call(operands, place, (*stack, function.name))
            elif item.name == CLOSING_BRACE:
                self._emit(item.opcode, (), place)
            elif item.opcode.startswith(("cp.async.ca.", "cp.async.cg.")):
                self._copy(operands[: len(operands) - ("cache_hint" in item.opcode)], place)
            elif item.name == "createpolicy":
                self._emit("mov.b64", (operands[0], Immediate("0")), place)
            elif item.name == "brx" and isinstance(table := operands[1], Symbol):
                self._switch(operands[0], tuple(map(rename, tables[table.name])), place)
            elif item.name != "branchtargets":
                self.body.append(
                    Instruction(item.opcode, operands, place) if suffix or guard else item
                )
            if guard:
                self.body.append(skip)
        self.body.append(end.name)

    def _switch(self, index: Operand, targets: tuple[Operand, ...], place: Place) -> None:
        chosen = Register(f"%case{next(self._numbers)}", 1)
        for number, target in enumerate(targets[:-1]):
            self._emit("setp.eq.u32", (chosen, index, Immediate(str(number))), place)
            self.body.append(Instruction("bra", (target,), place, chosen))
        self._emit("bra", (targets[-1],), place)

    def _copy(self, operands: tuple[Operand, ...], place: Place) -> None:
        """An asynchronous copy is a load and a marked store. Bytes that it skips become zero."""
        target, source, size, *rest = operands
        if not isinstance(size, Immediate) or not isinstance(source, Address):
            return self._emit("call", (Immediate("this form of `cp.async`"),), place)
        words = [Register(f"%word{next(self._numbers)}", 32) for _ in range(int(size.text, 0) // 4)]
        kind = f"v{len(words)}.b32" if len(words) > 1 else "b32"
        whole, store = (Symbol(f"$copy{next(self._numbers)}") for _ in range(2))
        if rest not in ([], [size]):
            for word in words:
                self._emit("mov.b32", (word, Immediate("0")), place)
            if isinstance(wanted := rest[0], Register) and wanted.bits == 1:  # skip all, or none
                self._emit("bra", (store,), place, wanted)
            else:
                self._branch_if_equal(wanted, size, whole, place)
                byte = Register(f"%byte{next(self._numbers)}", 32)
                for k in range(4 * len(words)):
                    self._branch_if_equal(wanted, Immediate(str(k)), store, place)
                    address = Address(source.base, source.offset + k)
                    self._emit("ld.global.u8", (byte, address), place)
                    word, field = words[k // 4], (Immediate(str(k % 4 * 8)), Immediate("8"))
                    self._emit("bfi.b32", (word, byte, word, *field), place)
            self.body.append(whole.name)
        self._emit(f"ld.global.{DEFERRED}.{kind}", (Group(tuple(words)), source), place)
        if rest not in ([], [size]):
            self.body.append(store.name)
        self._emit(f"st.shared.{DEFERRED}.{kind}", (target, Group(tuple(words))), place)

    def _branch_if_equal(self, one: Operand, other: Operand, label: Symbol, place: Place) -> None:
        equal = Register(f"%equal{next(self._numbers)}", 1)
        self._emit("setp.eq.u32", (equal, one, other), place)
        self._emit("bra", (label,), place, equal)

    def _call_through(
        self, pointer: Operand, operands: tuple[Operand, ...], place: Place, stack: tuple[str, ...]
    ) -> None:
        """Compare the pointer with each function that it could point to."""
        done = Symbol(f"$called{next(self._numbers)}")
        slots = sum(len(group.items) for group in operands if isinstance(group, Group))
        for name in self._pointed_to:
            function = self.module.functions[name]
            if len(function.results) + len(function.parameters) == slots and name not in stack:
                other = Register(f"%other{next(self._numbers)}", 1)
                skip = Symbol(f"$skip{next(self._numbers)}")
                self._emit("setp.ne.u64", (other, pointer, Symbol(name)), place)
                self._emit("bra", (skip,), place, other)
                self._call(
                    tuple(Symbol(name) if o is pointer else o for o in operands), place, stack
                )
                self._emit("bra", (done,), place)
                self.body.append(skip.name)
        self._emit("call", (Immediate("a call through this pointer"),), place)
        self.body.append(done.name)

    def _call(self, operands: tuple[Operand, ...], place: Place, stack: tuple[str, ...]) -> None:
        results = operands[0].items if isinstance(operands[0], Group) else ()
        target, *rest = operands[isinstance(operands[0], Group) :]
        arguments = rest[0].items if rest and isinstance(rest[0], Group) else ()
        slots = [slot for slot in (*results, *arguments) if isinstance(slot, Symbol)]
        if not isinstance(target, Symbol):
            return self._call_through(target, operands, place, stack)
        name = target.name
        too_deep = (
            stack.count(name) >= self._depth[name] or len(self.body) > MAX_RECURSIVE_INSTRUCTIONS
        )
        if name in _BUILT_IN:
            values = tuple(Register(f"%argument{next(self._numbers)}", 64) for _ in range(2))
            for value, slot in zip(values, slots[len(results) :], strict=False):
                self._emit("ld.param.u64", (value, Address(slot, 0)), place)
            self.body.append(Instruction(_BUILT_IN[name], values, place))
            for slot in slots[: len(results)]:
                self._emit("st.param.u32", (Address(slot, 0), Immediate("0")), place)
        elif name in stack and too_deep:
            self._emit("call", (Immediate("recursion this deep"),), place)
        elif function := self.module.functions.get(name):
            formal = (variable.name for variable in (*function.results, *function.parameters))
            names = {name: slot.name for name, slot in zip(formal, slots, strict=True)}
            self._inline(function, names, place, stack)
        else:
            self._emit("call", (Immediate(f"a call to `{name}`"),), place)


def global_variables(module: Module) -> list[Variable]:
    """Those that outlive a launch. One of no size gives an address to a function pointed to."""
    declared = [*module.variables, *(v for f in module.functions.values() for v in f.variables)]
    return [
        *(variable for variable in declared if variable.space in ("global", "const")),
        *(Variable(name, "const", "b8", 0, 1) for name in _pointed_to(module)),
    ]


def _mentions(function: Function, *, called: bool) -> list[str]:
    """The symbols in its calls, or in its other instructions."""
    return [
        operand.name
        for item in function.body
        if isinstance(item, Instruction) and (item.name == "call") == called
        for operand in item.operands
        if isinstance(operand, Symbol)
    ]


def _pointed_to(module: Module) -> list[str]:
    """The functions whose address is taken, in code or in a table."""
    taken = {name for f in module.functions.values() for name in _mentions(f, called=False)}
    tables = " ".join(value for variable in module.variables for value in variable.initial)
    taken.update(re.findall(r"[\w$]+", tables))
    return [name for name in module.functions if name in taken]


def _affordable_depth(module: Module) -> dict[str, int]:
    """How deep each function may recurse, so that all its branches get the same share."""
    depths: dict[str, int] = defaultdict(lambda: MAX_CALL_DEPTH)
    for name, function in module.functions.items():
        if (branches := _mentions(function, called=True).count(name)) > 1:
            copies = MAX_RECURSIVE_INSTRUCTIONS / (2 * len(function.body))
            depths[name] = max(1, int(math.log(copies, branches)))
    return depths
