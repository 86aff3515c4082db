import json
import subprocess
import sys

import pytest

from tests.backends.causal.support import asking, assert_plain, scores
from typevet.backends.causal.chat import LocalChat
from typevet.backends.settings import JudgeSettings
from typevet.errors import InputError

WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(torch=None, torchvision=None, transformers=None)
from typevet.cli.main import main
main()
"""


@pytest.fixture
def folder(tmp_path):
    """Enough of a model to be named, and nothing that could be loaded."""
    (tmp_path / "model").mkdir()
    (tmp_path / "model/model.safetensors").write_bytes(b"")
    return tmp_path / "model"


def change(file, **values):
    file.write_text(json.dumps(json.loads(file.read_text()) | values))


def test_without_the_extra_the_command_says_how_to_install_it(folder, tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"state": "Hello."}\n')
    (tmp_path / "typevet.toml").write_text('[questions.q]\ntype = "noul"\ninstructions = "Rude?"\n')
    flags = ["judge", "rows.jsonl", "--backend", "transformers", "--model", folder]
    ran = subprocess.run(
        [sys.executable, "-c", WITHOUT_THE_EXTRA, *flags], capture_output=True, text=True
    )
    message = " ".join(ran.stderr.split())
    assert ran.returncode == 2
    assert "pip install '.[transformers]'" in message
    assert "pip install 'typevet[transformers] @ git+URL'" in message
    assert "Traceback" not in message


def test_without_the_extra_the_reflector_says_so_at_once(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"pip install '\.\[transformers\]'"):
        LocalChat(str(folder), JudgeSettings())


def test_settings_that_cannot_work_are_refused_at_once(opened, folder, monkeypatch):
    with pytest.raises(InputError, match="needs --model"):
        opened("")
    with pytest.raises(InputError, match="float32, bfloat16 or float16"):
        opened(folder, precision="int8")
    with pytest.raises(InputError, match="auto, cpu, cuda"):
        opened(folder, device="tpu")
    monkeypatch.setenv("TYPEVET_PREFIX_MB", "2GB")
    with pytest.raises(InputError, match="whole number of megabytes"):
        opened(folder)


@pytest.mark.heavy
def test_code_that_comes_with_a_model_never_runs(tiny, opened, tmp_path):
    model, words = tiny.save_text_model(tmp_path)
    code = f"open({str(tmp_path / 'ran')!r}, 'w').close()\n"
    (tmp_path / "custom_generate").mkdir()
    for name in ("own.py", "custom_generate/generate.py"):
        (tmp_path / name).write_text(code)
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    change(tmp_path / "config.json", auto_map=classes, attn_implementation="someone/kernel")
    change(tmp_path / "tokenizer_config.json", auto_map={"AutoTokenizer": [None, "own.Words"]})
    assert_plain(opened(tmp_path), model, words, [asking("Hello.")])
    LocalChat(str(tmp_path), JudgeSettings()).complete(
        "", "Hi.", max_tokens=1, temperature=0, seed=0
    )

    change(tmp_path / "config.json", model_type="own")
    with pytest.raises(InputError, match="runs no code that comes with a model"):
        scores(opened(tmp_path), [asking("Hello.")])
    assert not (tmp_path / "ran").exists()


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"transformers_weights": "adapter_model.bin"}, "loads no pickle"),
        ({"num_hidden_layers": 3}, "lack 9 weights"),
        ({"intermediate_size": 64}, "Cannot load"),
        ({"model_type": "t5"}, "use --backend embedded"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(config, message, tiny, opened, tmp_path):
    tiny.save_text_model(tmp_path)
    change(tmp_path / "config.json", **config)
    with pytest.raises(InputError, match=message):
        scores(opened(tmp_path), [asking("Hello.")])


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_file_that_was_cut_short_is_one_sentence(name, tiny, opened, tmp_path):
    tiny.save_text_model(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:200])
    with pytest.raises(InputError, match=r"\ACannot load [^\n]*\.\Z"):
        scores(opened(tmp_path), [asking("Hello.")])


@pytest.mark.heavy
def test_a_device_that_is_not_there(tiny, opened, tmp_path):
    tiny.save_text_model(tmp_path)
    with pytest.raises(InputError, match="no device cuda:99"):
        scores(opened(tmp_path, device="cuda:99"), [asking("Hello.")])


@pytest.mark.heavy
def test_other_weights_or_another_template_make_another_judge(tiny, opened, tmp_path):
    identities = []
    for more in ({}, {}, {"initializer_range": 0.1}, {"words": tiny.tokenizer(tiny.CHATML + " ")}):
        tiny.save_text_model(tmp_path, **more)
        identities.append(str(opened(tmp_path).identity))
    assert identities[0] == identities[1]
    assert len(set(identities)) == 3
