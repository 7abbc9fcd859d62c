"""Learn GPU optimisation through the parallel reduction."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# The public names and their modules. Each loads on first use, so that the command starts quickly.
# Name each again below, where mypy and editors look.
_HOMES = {
    "ReducelabError": "reducelab.errors",
    "compare": "reducelab.api.compare",
    "check": "reducelab.api.check",
    "exercise": "reducelab.api.exercise",
    "evaluate": "reducelab.api.evaluate",
    "explain": "reducelab.api.check",
    "load_ipython_extension": "reducelab.cli.magic",
    "optimize": "reducelab.api.optimize",
    "plot": "reducelab.api.ladder",
    "reduce": "reducelab.api.reduce",
    "run": "reducelab.api.ladder",
    "schedule": "reducelab.api.schedule",
    "show": "reducelab.api.show",
    "simulate_pycuda": "reducelab.api.simulate",
    "sweep": "reducelab.api.ladder",
    "trace": "reducelab.api.trace",
    "tune": "reducelab.api.tune",
}

if TYPE_CHECKING:
    from reducelab.api.check import check as check
    from reducelab.api.check import explain as explain
    from reducelab.api.compare import compare as compare
    from reducelab.api.evaluate import evaluate as evaluate
    from reducelab.api.exercise import exercise as exercise
    from reducelab.api.ladder import plot as plot
    from reducelab.api.ladder import run as run
    from reducelab.api.ladder import sweep as sweep
    from reducelab.api.optimize import optimize as optimize
    from reducelab.api.reduce import reduce as reduce
    from reducelab.api.schedule import schedule as schedule
    from reducelab.api.show import show as show
    from reducelab.api.simulate import simulate_pycuda as simulate_pycuda
    from reducelab.api.trace import trace as trace
    from reducelab.api.tune import tune as tune
    from reducelab.cli.magic import load_ipython_extension as load_ipython_extension
    from reducelab.errors import ReducelabError as ReducelabError
else:
    __all__ = list(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        found = globals()[name] = getattr(import_module(_HOMES[name]), name)
        return found

    def __dir__():
        return sorted({*globals(), *_HOMES})

    class _Package(ModuleType):
        def __setattr__(self, name, value):
            # Importing the folder `check/` would otherwise replace the function `check`.
            if not (name in _HOMES and isinstance(value, ModuleType)):
                super().__setattr__(name, value)

    sys.modules[__name__].__class__ = _Package
