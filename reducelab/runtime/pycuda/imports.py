"""Makes `import pycuda` give this front, and undoes that."""

import sys
from collections.abc import Sequence
from enum import EnumType
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

from reducelab.devices.card import Card
from reducelab.runtime.pycuda.device import Named
from reducelab.runtime.pycuda.errors import NotSimulated
from reducelab.runtime.pycuda.session import Session, sessions

# Each of PyCUDA's modules has the names in `__all__` of these files.
_DRIVER = ("errors", "device", "allocations", "copies", "function", "passed_arrays", "streams")
_MODULES = {
    "pycuda": (),
    "pycuda.autoinit": (),
    "pycuda.autoprimaryctx": (),
    "pycuda.driver": _DRIVER,
    "pycuda._driver": _DRIVER,
    "pycuda.compiler": ("source_module",),
    "pycuda.gpuarray": ("array", "array_functions", "vectors"),
    "pycuda.cumath": ("cumath",),
    "pycuda.curandom": ("curandom",),
    "pycuda.elementwise": ("elementwise",),
    "pycuda.reduction": ("reduction",),
    "pycuda.tools": ("tools",),
    **{f"pycuda.{name}": () for name in ("characterize", "debug", "gl", "scan", "sparse")},
}
_VERSION = (2025, 1)


class _Finder(MetaPathFinder, Loader):
    def __init__(self) -> None:
        self.displaced: dict[str, ModuleType] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=name == "pycuda") if name in _MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        names = vars(module)
        for part in _MODULES[module.__name__]:
            ours = import_module(f"{__package__}.{part}")
            names |= {name: getattr(ours, name) for name in ours.__all__}
        names["__getattr__"] = partial(_refuse, module.__name__)
        if module.__name__ == "pycuda":
            text = ".".join(map(str, _VERSION))
            names |= {"VERSION": _VERSION, "VERSION_TEXT": text, "VERSION_STATUS": ""}
            names["simulated"] = True
        elif module.__name__.startswith("pycuda.auto"):
            import_module("pycuda.driver").init()
            context = import_module("pycuda.tools").make_default_context()
            names |= {"context": context, "device": context.get_device()}


def _refuse(module: str, name: str) -> None:
    raise NotSimulated(f"{module}.{name}")


_FINDER = _Finder()


def install(card: Card) -> Session:
    """Start a simulation, or go on with the one that is running if it has this card."""
    if sessions and sessions[-1].context.card == card:
        return sessions[-1]
    uninstall()
    _FINDER.displaced = _take_modules()
    sys.meta_path.insert(0, _FINDER)
    sessions.append(Session(card))
    import_module("pycuda")
    return sessions[-1]


def uninstall() -> None:
    if sessions:
        sessions.pop().context.finish()
        sys.meta_path.remove(_FINDER)
        _take_modules()
        sys.modules.update(_FINDER.displaced)


def _take_modules() -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.partition(".")[0] == "pycuda"]
    return {name: sys.modules.pop(name) for name in names}


def missing_name(error: BaseException) -> str | None:
    """The part of PyCUDA whose absence caused an exception, if that is what did."""
    if isinstance(error, NotSimulated):
        return error.missing
    if isinstance(error, AttributeError) and isinstance(error.obj, EnumType):
        return f"{error.obj.__name__}.{error.name}" if issubclass(error.obj, Named) else None
    if not isinstance(error, ImportError) or not (error.name or "").startswith("pycuda"):
        return None
    wanted = str(error).split("'")[1]
    return wanted if isinstance(error, ModuleNotFoundError) else f"{error.name}.{wanted}"
