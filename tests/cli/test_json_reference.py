"""No command prints a field that the book's JSON reference lacks."""

import json
from pathlib import Path

import pytest
import typer

from reducelab.cli.app import build_app
from reducelab.cli.documents import DOCUMENTS
from reducelab.json_fields import ANY_KEYS
from tests.classroom.samples import solved, write

FIELDS = {command: fields for commands, fields in DOCUMENTS.items() for command in commands}
RACY = """__global__ void sum(const float* in, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) *out += in[i];
}"""
SCRIPT = f"""import numpy, pycuda.autoinit, pycuda.driver as cuda
from pycuda.compiler import SourceModule
x = numpy.ones(32, numpy.float32)
kernel = SourceModule('''{RACY}''').get_function("sum")
kernel(cuda.In(x), cuda.InOut(x[:1].copy()), numpy.int32(32), block=(32, 1, 1))
"""
EXAMPLES = {
    "run": "3 racy.cu --n 4K --device sim",
    "sweep": "3 --from 1K --to 4K --device sim --no-plot",
    "check": "racy.cu",
    "explain": "3 --n 64K",
    "optimize": "sum(x) --n 4K --device sim",
    "tune": "--n 1K --device sim --no-plot",
    "exercise list": "",
    "exercise check": "4",
    "grade": "class --only 4 --jobs 1",
    "list": "",
}
IN_A_CHILD = {
    "exec": "script.py",
    "bench": "sum --to 1K --peers pycuda --no-plot",
    "doctor": "",
}


def undescribed(value, fields, path=""):
    if isinstance(value, list):
        return {name for each in value for name in undescribed(each, fields, path)}
    if not isinstance(value, dict) or fields is ANY_KEYS:
        return set()
    missing = {path + name for name in value.keys() - fields.keys()}
    for name in value.keys() & fields.keys():
        inner = {} if isinstance(fields[name], str) else fields[name][1]
        missing |= undescribed(value[name], inner, f"{path}{name}.")
    return missing


def with_json(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from with_json(command, f"{prefix}{name} ")
        elif any("--json" in each.opts for each in command.params):
            yield prefix + name


def test_every_command_with_json_is_described_and_tried():
    commands = set(with_json(typer.main.get_command(build_app())))
    assert commands == FIELDS.keys() == EXAMPLES.keys() | IN_A_CHILD.keys()


def test_a_new_field_is_noticed_at_any_depth():
    document = {"new": 1, "results": [{"passes": [{"counters": {"newer": 2}}], "n": {"deep": 3}}]}
    assert undescribed(document, FIELDS["run"]) == {
        "new",
        "results.passes.counters.newer",
        "results.n.deep",
    }


@pytest.mark.parametrize("command", EXAMPLES)
def test_every_field_is_described(command, cli, tmp_path):
    Path("racy.cu").write_text(RACY)
    answer = solved("4")
    racy = answer.replace("__syncthreads();  // this level", "//")
    write(tmp_path / "class", {"a/04_sequential.cu": answer, "b/04_sequential.cu": racy})
    if command.startswith("exercise"):
        cli("exercise", "init", ".")
        Path("04_sequential.cu").write_text(answer)
    document = cli(*command.split(), *EXAMPLES[command].split(), "--json").json
    assert undescribed(document, FIELDS[command]) == set()


@pytest.mark.parametrize("command", IN_A_CHILD)
def test_so_are_those_of_commands_that_need_a_process(command, standin, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    run = standin.reducelab(command, "--json", *IN_A_CHILD[command].split(), cwd=tmp_path)
    assert run.stdout, run.stderr
    assert undescribed(json.loads(run.stdout), FIELDS[command]) == set()
