"""The package works when it is installed away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
# Dependencies and build tools come from this environment, so that nothing is downloaded.
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    copy = tmp_path / "source"
    for folder in "reducelab", "stages", "startup":
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in "pyproject.toml", "setup.py", "README.md", ".gitignore":
        shutil.copy(ROOT / file, copy)
    return copy


def wheel(source):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", source / "dist", source)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    author = ["-c", "user.name=tests", "-c", "user.email=tests@example.com"]
    for command in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Copy"]:
        run("git", *author, *command, cwd=source)
    return f"git+{source.as_uri()}"


def files_in(folder):
    paths = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(folder) for path in paths if path.is_file()}


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_runs(package, source, tmp_path):
    expected = files_in(source / "reducelab") | {"stages" / p for p in files_in(source / "stages")}
    site = tmp_path / "site"
    run(*PIP, "install", *OFFLINE, "--no-compile", "--target", site, package(source))
    assert files_in(site / "reducelab") == expected
    assert files_in(source / "startup") <= files_in(site)

    program = shutil.which("reducelab", path=site / "bin")
    words = ["run", "--n", "1000", "--device", "sim", "--json"]
    output = run(program, *words, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)})
    results = json.loads(output)["results"]
    assert [result["ok"] for result in results] == [True] * 7
    assert all(Path(result["path"]).is_relative_to(site.resolve()) for result in results)
    assert (tmp_path / "bandwidth.png").stat().st_size
