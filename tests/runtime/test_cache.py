"""The answer cache: what hits it, what survives a kill, and what a bad disk does."""

import json
import resource
import sqlite3
import struct
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from math import log
from pathlib import Path

import pytest

from typevet import Judge, RowError
from typevet.errors import StorageError
from typevet.runtime.cache import AnswerCache
from typevet.storage import write_atomically
from typevet.testing import FakeScoringPort

QUESTION = {"type": "choice", "instructions": "Which?", "criteria": ["a", "b"]}
STATES = [f"row {number}" for number in range(400)]
FILE = Path("cache/answers.db")
RUN = f"""
import os, sqlite3, sys
from typevet import Judge
from typevet.testing import FakeScoringPort

inserts, connect = iter(range(int(sys.argv[1]), -1, -1)), sqlite3.connect

def die_while_writing(statement):
    if "INTO answers" in statement and next(inserts) == 0:
        os.kill(os.getpid(), 9)

def watched(*arguments, **options):
    database = connect(*arguments, **options)
    database.set_trace_callback(die_while_writing)
    return database

sqlite3.connect = watched
port = FakeScoringPort([0.3, 0.7], model="m")
with Judge({{"questions": {{"q": {QUESTION}}}}}, port=port) as judge:
    judge.judge_many({STATES})
"""


def asked(states=STATES, reply=(0.3, 0.7), model="m", question=QUESTION, revision="1", **config):
    """How many prompts reached the model."""
    port = FakeScoringPort(reply, model=model)
    if revision != "1":
        port.identity["revision"] = revision
    with Judge({"questions": {"q": question}, **config}, port=port) as judge:
        for response in judge.judge_many(states):
            assert response.errors or response.answers["q"].distribution == pytest.approx(
                (0.3, 0.7)
            )
    return len(port.prompts)


@pytest.mark.parametrize(
    "change",
    [
        {"model": "other"},
        {"revision": "2"},
        {"question": QUESTION | {"criteria": ["b", "a"]}},
        {"question": QUESTION | {"instructions": "Which one?"}},
        {"text_parts": {"framing_preamble": "Be strict."}},
    ],
)
def test_any_change_of_judge_or_prompt_is_a_miss(change):
    assert [asked(["a"]), asked(["a"]), asked(["a"], **change), asked(["a"])] == [1, 0, 1, 0]


def test_a_failure_is_never_cached():
    def flaky(prompt):
        return RowError("server_error", "down") if "row 39" in prompt.text else (0.3, 0.7)

    assert [asked(reply=flaky), asked(), asked()] == [400, 11, 0]


def test_a_run_killed_in_the_middle_of_a_write_resumes():
    assert subprocess.run([sys.executable, "-c", RUN, "40"]).returncode == -9
    assert [asked(), asked()] == [400 - 2 * FakeScoringPort.batch_size, 0]


def test_runs_share_a_new_cache():
    runs = [subprocess.Popen([sys.executable, "-c", RUN, "9999"]) for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert asked() == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"not a database" * 99,
        lambda content: content[: len(content) // 2],
        lambda content: content.replace(
            struct.pack("<d", log(0.3)), struct.pack("<d", log(0.2)), 9
        ),
    ],
    ids=["overwritten", "cut short", "a changed number"],
)
def test_damage_is_an_error_that_clearing_cures(cli, damage):
    asked()
    FILE.write_bytes(damage(FILE.read_bytes()))
    with pytest.raises(StorageError, match=r"is damaged.*typevet cache clear"):
        asked()
    assert cli("cache", "clear").code == 0
    assert asked() == 400


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_keeps_the_answers_so_far():
    with files_limited_to(100_000), pytest.raises(StorageError, match="Free some space"):
        asked()
    assert 0 < asked() < 400


def test_a_full_disk_leaves_the_earlier_file_whole():
    path = Path("receipts/base.json")
    write_atomically(path, b"earlier")
    with files_limited_to(100_000), pytest.raises(StorageError, match="Cannot write receipts"):
        write_atomically(path, bytes(200_000))
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"earlier"]


def test_a_newer_cache_is_left_alone():
    asked(["a"])
    with closing(sqlite3.connect(FILE)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(StorageError, match="newer typevet"):
        AnswerCache()


def test_show_prune_and_clear(cli, monkeypatch):
    def held():
        judges = json.loads(cli("cache", "--json").out)["judges"]
        return {judge["identity"]["model"]: judge["answers"] for judge in judges}

    long_ago = time.time() - 40 * 86_400
    with monkeypatch.context() as patch:
        patch.setattr("time.time", lambda: long_ago)
        asked(["old"])
    asked(["a", "b"])
    asked(["a"], model="other")
    assert "4 answers" in cli("cache").out
    assert "Removed 1 answer" in cli("cache", "prune").err
    assert held() == {"m": 2, "other": 1}
    assert "Did you mean 'other'" in cli("cache", "prune", "--model", "othr").err
    assert cli("cache", "clear", "--model", "other").code == 2
    cli("cache", "prune", "--model", "other")
    assert held() == {"m": 2}
    with Judge({"questions": {"q": QUESTION}}, port=FakeScoringPort(model="open")) as running:
        cli("cache", "clear")
        running.judge("later")
    assert held() == {"open": 1}
