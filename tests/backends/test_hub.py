from pathlib import Path

import pytest

from typevet.backends.hub import PINNED_REVISIONS, find_checkpoint
from typevet.errors import BackendError, InputError

OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture(autouse=True)
def own_model_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("TYPEVET_MODEL_DIR", str(tmp_path / "models"))


@pytest.fixture
def hub(monkeypatch):
    """Where each branch points. Asking for another is like having no connection."""
    branches = {}

    def download(model, file, revision):
        if revision not in branches:
            raise ConnectionError("No route to host.")
        return f"snapshots/{branches[revision]}/{file}"

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    return branches


def test_the_default_models_are_pinned_without_asking_the_hub(hub):
    for name, commit in PINNED_REVISIONS.items():
        assert find_checkpoint(name).identity == {"model": name, "revision": commit}


def test_another_model_stays_at_the_commit_that_was_first_used(hub):
    hub["main"] = OLD
    assert find_checkpoint("me/judge").revision == OLD
    hub["main"] = NEW
    assert find_checkpoint("me/judge").revision == OLD
    hub.clear()
    assert find_checkpoint("me/judge").revision == OLD
    assert find_checkpoint("me/judge", NEW).revision == NEW


def test_a_new_model_without_a_connection_says_what_to_do(hub):
    with pytest.raises(BackendError, match=r"Cannot download me/judge \(No route.*folder"):
        find_checkpoint("me/judge")


def folder_with(name, weights):
    Path(name).mkdir(parents=True, exist_ok=True)
    Path(name, "model.safetensors").write_bytes(weights)
    return name


@pytest.mark.parametrize("size", [1, 2**24 + 1])
def test_a_folder_is_known_by_its_content(size):
    first = find_checkpoint(folder_with("here/t5", b"a" * size)).identity
    assert find_checkpoint(folder_with("there/t5", b"a" * size)).identity == first
    assert find_checkpoint(folder_with("here/t5", b"b" * size)).identity != first


def test_mistakes_are_named(hub):
    Path("pickled").mkdir()
    Path("pickled/pytorch_model.bin").touch()
    for arguments, message in [
        (["pickled"], "no .safetensors"),
        (["./missing/t5"], "neither a folder nor a hub name"),
        ([folder_with("t5", b"a"), "main"], "no revision"),
    ]:
        with pytest.raises(InputError, match=message):
            find_checkpoint(*arguments)
