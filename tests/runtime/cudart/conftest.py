import shutil
import sys
from pathlib import Path

import pytest

from reducelab.devices.card import load_card
from reducelab.runtime.cudart.program import run_program
from reducelab.runtime.execution import Request
from tests.requirements import require


@pytest.fixture
def execute():
    require(sys.platform == "linux" and shutil.which("g++"), "Linux and g++")

    def run(file, *arguments, **options):
        path = Path(__file__).parent / file
        return run_program(Request(path, load_card("t4"), arguments, capture=True, **options))

    return run
