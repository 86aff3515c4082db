"""Past a limit the refusal names it, and memory follows neither the file nor its text."""

import gzip
import json
import tracemalloc
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from PIL import Image

from typevet import InputError, Noul, load_config
from typevet.datasets import limits
from typevet.datasets.loading import load_rows


def load(source):
    return load_rows(source, {"q": Noul()})


@contextmanager
def memory_under(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.jsonl", b'{"text": "'), ("a.json", b'[{"text": "'), ("a.csv", b"text\n")],
)
def test_an_endless_row(name, start):
    with Path(name).open("wb") as file:
        file.write(start + b"a b " * limits.MAX_ROW_CHARACTERS * 2)
        file.truncate(4 << 30)
    with memory_under(120), pytest.raises(InputError, match="limit of 10,000,000 characters"):
        load(name)
    Path(name).unlink()


@pytest.mark.parametrize("depth", [limits.MAX_NESTING + 1, 100_000])
@pytest.mark.parametrize("shape", ['{"state": %s}', '[{"state": %s}]'])
def test_deep_nesting(depth, shape):
    Path("a.json").write_text(shape % ("[" * depth + "1" + "]" * depth))
    with pytest.raises(InputError, match="limit of 64 levels"):
        load("a.json")


def test_a_state_that_holds_itself():
    state = []
    state.append(state)
    with pytest.raises(InputError, match="limit of 64 levels"):
        load([{"state": state}])


def test_too_many_columns():
    Path("a.csv").write_text("text" + ",a" * limits.MAX_COLUMNS)
    with pytest.raises(InputError, match="limit of 16,384"):
        load("a.csv")


def test_files_that_unpack_without_end():
    blank = gzip.compress(b" " * (1 << 20) + b"\n")
    Path("a.jsonl.gz").write_bytes(blank * 100)
    with zipfile.ZipFile("a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(40 << 20))
    for name in ("a.jsonl.gz", "a.xlsx"):
        with memory_under(60), pytest.raises(InputError, match="200 times its size"):
            load(name)


def test_images():
    Image.new("RGB", (2, 2)).save("small.png")
    Image.new("1", (10_000, 9_000)).save("wide.png")
    Path("notes.txt").write_text("private")
    with Path("large.png").open("wb") as file:
        file.truncate(1 << 30)
    [row] = load([{"text": "a", "media": "small.png"}])
    assert row.media[0].data == Path("small.png").read_bytes()
    refusals = {
        "limit of 80,000,000": "wide.png",
        "limit of 32 MiB": "large.png",
        "limit of 32\\.": ["small.png"] * 33,
        "none of PNG": "notes.txt",
        "no image file": "absent.png",
    }
    for message, media in refusals.items():
        with memory_under(80), pytest.raises(InputError, match=message):
            load([{"text": "a", "media": media}])


def test_too_many_options():
    question = {"type": "choice", "criteria": [f"label {n}" for n in range(256)]}
    with pytest.raises(InputError, match="at most 255"):
        load_config({"questions": {"q": question}})


def test_memory_does_not_follow_the_text():
    with Path("a.jsonl").open("w") as file:
        file.writelines(json.dumps({"text": f"{n}" + "x" * 100_000}) + "\n" for n in range(1000))
    with memory_under(60):
        assert sum(len(row.state) for row in load("a.jsonl")) > 100_000_000
    Path("a.jsonl").unlink()
