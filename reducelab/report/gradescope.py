"""Gradescope: its results.json, and the autograder that writes one.

The formats are those of https://gradescope-autograders.readthedocs.io/en/latest/specs/.
"""

import io
import json
import shlex
import sys
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

import reducelab
from reducelab.classroom.editions import EDITIONS, is_built_in
from reducelab.classroom.grading import Graded, Marked, Submission
from reducelab.classroom.lab import Lab
from reducelab.classroom.mark import Mark
from reducelab.classroom.pool import SECONDS
from reducelab.classroom.roster import Student, one_student
from reducelab.compiler.ptx import compiler_version
from reducelab.errors import ReducelabError
from reducelab.files import write_file
from reducelab.harness.catalog import STAGES_DIR
from reducelab.report.feedback import exercise_lines, note_lines
from reducelab.report.text import to_plain

SECONDS_FOR_ALL = 500
"""Of Gradescope's 600. The rest is for starting a worker again after each one that is stopped."""

# The versions for a bundle made on a Mac, which has none of these.
_COMPILER_PACKAGES = {
    "nvidia-cuda-cccl": "13.0.85",
    "nvidia-cuda-crt": "13.0.88",
    "nvidia-cuda-nvrtc": "13.0.88",
    "nvidia-cuda-runtime": "13.0.96",
}
_NOT_REACHED = Mark("stopped", "Grading ended before it reached this exercise.")

_SETUP = """\
#!/usr/bin/env bash
# The image's own Python may be too old, so uv fetches the one that made this bundle.
set -euo pipefail
root="${{AUTOGRADER_ROOT:-/autograder}}"
apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install -y python3-venv
python3 -m venv "$root/uv"
"$root/uv/bin/pip" install uv
"$root/uv/bin/uv" venv --python {python} "$root/venv"
"$root/uv/bin/uv" pip install --python "$root/venv/bin/python" --compile-bytecode --no-cache \\
    --requirement "$root/source/requirements.txt"
"""

_RUN = """\
#!/usr/bin/env bash
set -euo pipefail
root="${{AUTOGRADER_ROOT:-/autograder}}"
mkdir -p "$root/results"
PYTHONPATH="$root/source" exec "$root/venv/bin/python" -P -m reducelab grade "$root/submission" \\
    --gradescope "$root/results/results.json" --no-feedback \\
    {options}
"""


def submitter(folder: Path) -> Student:
    """Gradescope says who handed the folder in, in a file beside it.

    Its documentation lists `email`. It leaves out `sid`, which published autograders rely on.
    """
    student, metadata_file = one_student(folder), folder.parent / "submission_metadata.json"
    if not metadata_file.is_file():
        return student
    try:
        users = json.loads(metadata_file.read_bytes()).get("users", [])
    except ValueError as error:
        raise ReducelabError(f"{metadata_file} is not JSON: {error}") from None
    logins = (user.get(key) for user in users for key in ("sid", "email"))
    return replace(student, logins=tuple(str(each) for each in logins if each))


def write_results(submission: Submission, path: Path) -> Graded:
    """The file is whole after each exercise, so a run that is cut short keeps what it had."""
    exercises = [Marked(each.exercise, _NOT_REACHED) for each in submission.answers]

    def write() -> None:
        document = results(exercises, submission.ungraded.remarks)
        write_file(path, json.dumps(document, indent=2) + "\n")

    write()
    for index, each in enumerate(submission):
        exercises[index] = each
        write()
    return replace(submission.ungraded, exercises=tuple(exercises))


def results(exercises: Sequence[Marked], notes: Sequence[str]) -> dict[str, Any]:
    """Every format is `text`, so that a student's source is never read as HTML."""
    return {
        "score": round(sum(each.score for each in exercises), 2),
        "output": to_plain(note_lines(notes)),
        "extra_data": {"compiler": compiler_version()},
        "output_format": "text",
        "test_output_format": "text",
        "test_name_format": "text",
        "tests": [
            {
                "number": str(each.exercise.number),
                "name": f"{each.exercise.stem}: {each.exercise.title}",
                "score": each.score,
                "max_score": each.exercise.points,
                "status": "passed" if each.mark.passed else "failed",
                "output": to_plain(exercise_lines(each)),
            }
            for each in exercises
        ],
        "leaderboard": [
            {"name": f"{each.exercise.name} (us, modelled)", "value": time_us, "order": "asc"}
            for each in exercises
            if (time_us := each.mark.time_us) is not None
        ],
    }


def autograder(lab: Lab) -> bytes:
    """The zip to upload. It carries reducelab itself, and your own pack without its solutions."""
    seconds = min(SECONDS, SECONDS_FOR_ALL // len(lab.wanted.exercises))
    only = ["--only", lab.only] if lab.only else []
    seed = [f"--seed={lab.seed}"] if lab.seed else []
    options = shlex.join([*only, *seed, "--jobs", "1", "--time-limit", f"{seconds:.0f}"])
    own_pack = {} if is_built_in(lab.pack) else lab.pack.files(solutions=False)
    if own_pack:
        options += ' --pack "$root/source/pack"'
    elif not lab.any_edition:
        options += f" --edition {EDITIONS.index(lab.pack.name) + 1}"
    scripts = {
        "setup.sh": _SETUP.format(python=f"{sys.version_info.major}.{sys.version_info.minor}"),
        "run_autograder": _RUN.format(options=options),
    }
    files = {name: text.encode() for name, text in scripts.items()}
    files["requirements.txt"] = "".join(f"{each}\n" for each in _requirements()).encode()
    files |= {f"pack/{name}": data for name, data in own_pack.items()}
    files |= _package_files(Path(reducelab.__file__).parent, "reducelab")
    files |= _package_files(STAGES_DIR, "reducelab/stages")

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3  # Unix, or the mode below would be ignored
            entry.external_attr = (0o100755 if name in scripts else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _package_files(folder: Path, prefix: str) -> dict[str, bytes]:
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.suffix != ".pyc")
    return {f"{prefix}/{path.relative_to(folder).as_posix()}": path.read_bytes() for path in paths}


def _requirements() -> Iterator[str]:
    """The compiler is held at this machine's version, since counters follow its output."""
    yield from (each for each in metadata.requires("reducelab") or [] if "extra ==" not in each)
    for name, tested in _COMPILER_PACKAGES.items():
        try:
            yield f"{name}=={metadata.version(name)}"
        except metadata.PackageNotFoundError:
            yield f"{name}=={tested}"
