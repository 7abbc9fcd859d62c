"""The child processes, and the limits on them."""

import sys

import pytest

from reducelab.classroom import pool
from reducelab.classroom.mark import MarkRequest
from reducelab.classroom.pool import Pool, remembered
from reducelab.errors import ReducelabError
from tests.classroom.samples import PACK, solved

pytestmark = pytest.mark.usefixtures("forget")


def job(first_line=""):
    return MarkRequest(PACK.find("sequential"), f"{first_line}\n{solved('sequential')}".encode())


def with_worker(monkeypatch, change):
    """Run `change` in each worker before it serves."""
    script = f"import os, time\nfrom reducelab.classroom import worker\n{change}\nworker.serve()"
    monkeypatch.setattr(pool, "WORKER", (sys.executable, "-c", script))


MISBEHAVING = """
judge = worker.judge
def misbehave(job, folder):
    if job.code.startswith(b"//do "):
        exec(job.code.splitlines()[0][5:])
    return judge(job, folder)
worker.judge = misbehave
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the other systems enforce fewer limits")
def test_a_misbehaving_child_costs_only_its_own_file(monkeypatch):
    with_worker(monkeypatch, MISBEHAVING)
    ways = {
        "os.abort()": "crashed",
        "bytearray(2**30)": "more memory",
        "(folder.parent / 'log').write_bytes(bytes(2**26))": "File too large",
        "1 / 0": "reducelab itself failed",
    }
    with Pool(1) as judges:
        for way, words in ways.items():
            mark = judges.submit(job(f"//do {way}")).result()
            assert mark.status == "stopped"
            assert words in mark.message
            assert remembered(job(f"//do {way}")) is None
        assert (
            judges.submit(job("//do worker.judge = None; print('noise' * 10**5)")).result().passed
        )
        assert judges.submit(job()).result().passed


def test_a_child_that_hangs_is_stopped_and_the_next_file_is_judged(monkeypatch):
    with_worker(monkeypatch, MISBEHAVING)
    with Pool(1, seconds=0.2) as judges:
        assert "longer than the limit" in judges.submit(job("//do time.sleep(99)")).result().message
        judges.seconds = pool.SECONDS
        assert judges.submit(job()).result().passed


def test_without_fork_each_file_gets_a_new_worker(monkeypatch):
    with_worker(monkeypatch, "vars(os).pop('fork', None)")
    with Pool(1) as judges:
        assert all(judges.submit(job(f"// {k}")).result().passed for k in range(2))


def test_copies_of_a_file_are_judged_once(monkeypatch, tmp_path):
    with_worker(monkeypatch, MISBEHAVING)
    log = tmp_path / "log"
    counted = job(f"//do open({str(log)!r}, 'a').write('x')")
    for _ in range(2):
        with Pool(2) as judges:
            assert all(mark.result().passed for mark in [judges.submit(counted) for _ in range(4)])
    assert log.read_text() == "x"


def test_a_machine_that_cannot_judge_gives_an_error_and_no_marks(monkeypatch):
    monkeypatch.setattr(pool, "WORKER", (sys.executable, "-c", "pass"))
    with Pool(1) as judges, pytest.raises(ReducelabError, match="nothing can be judged"):
        judges.submit(job()).result()
