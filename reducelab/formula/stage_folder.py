"""Where the stages and their headers are. `--help` imports this, so it imports nothing heavy."""

from importlib import import_module
from pathlib import Path

STAGES_DIR = Path(import_module("reducelab.stages").__path__[0]).resolve()
