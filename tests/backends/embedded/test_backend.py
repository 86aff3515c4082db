"""The embedded judge on the real flan-t5-small."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from typevet.backends.embedded.backend import EmbeddedBackend
from typevet.backends.hub import find_checkpoint
from typevet.backends.settings import JudgeSettings
from typevet.config.model import Config
from typevet.errors import InputError, JudgmentValidationError, TypevetError
from typevet.runtime.judge import Judge

SMALL = "google/flan-t5-small"
TOPIC = {
    "type": "choice",
    "instructions": "What is this text about?",
    "criteria": {"sport": "", "cooking": "", "politics": ""},
}
CONFIG = Config.of({"topic": TOPIC})
STATES = [
    "The striker scored twice in the football final.",
    "Fry the onions in butter, then add the rice and simmer for twenty minutes.",
    {"title": "Election", "body": ["The senate voted.", "The president signed the law."]},
    "Stir the soup. " * 60,
]


@pytest.fixture(scope="module")
def backend():
    return EmbeddedBackend(JudgeSettings(model=SMALL))


@pytest.fixture
def judge(backend):
    with Judge(CONFIG, port=backend, cache=False) as opened:
        yield opened


def distributions(judge, states=STATES):
    replies = judge.judge_many(states)
    return [p for reply in replies for p in reply.raise_for_errors().answers["topic"].distribution]


def test_it_answers_text_and_objects(judge):
    answers = [reply.answers["topic"] for reply in judge.judge_many(STATES[:3])]
    assert [answer.label for answer in answers] == ["sport", "cooking", "politics"]
    assert all(0 < answer.off_option_mass < 0.2 for answer in answers)


def test_a_row_does_not_depend_on_its_neighbours(judge):
    singly = [p for state in STATES for p in distributions(judge, [state])]
    assert distributions(judge) == pytest.approx(singly, abs=1e-5)


def test_a_row_that_cannot_be_judged_fails_alone_and_by_name(judge):
    replies = judge.judge_many(["word " * 1100, STATES[0], "这场足球比赛非常精彩", "x" * 10**6])
    errors = [reply.errors.get("topic") for reply in replies]
    assert [e and e.code for e in errors] == ["too_long", None, "unreadable", "too_long"]
    assert all("--backend transformers" in str(error) for error in errors if error)


def test_the_limit_is_1024_tokens_and_the_last_of_them_is_read(judge, backend):
    def tokens(state):
        return backend.tokenizer.encode(judge.port.prompts(judge.case(state))["topic"][0])

    longest = "word " * (1024 - len(tokens("")))
    assert len(tokens(longest)) == 1024
    assert judge.judge(longest).answers["topic"].off_option_mass < 0.5
    assert "1,025 tokens" in str(tokens(longest + "word"))


def test_options_that_overflow_the_context_are_read_in_rounds(backend, monkeypatch):
    monkeypatch.setattr("typevet.backends.embedded.tokens.MAX_TOKENS", 36)
    criteria = dict.fromkeys(["politics", "music", "weather", "sport", "law", "cooking"], "")
    with Judge(Config.of({"topic": TOPIC | {"criteria": criteria}}), port=backend) as judge:
        assert judge.judge(STATES[0]).answers["topic"].label == "sport"
        assert judge.port.usage.scored > 2


def test_controls_that_are_not_one_token_are_refused_before_scoring(backend):
    with Judge(CONFIG, port=backend, format="controls-v1") as judge:
        with pytest.raises(JudgmentValidationError, match="letters-v1"):
            judge.judge("Hi")
        assert judge.port.usage.calls == 0


def test_int8_is_another_judge_whose_answers_do_not_depend_on_the_batch(backend):
    with Judge(CONFIG, port=backend) as exact, Judge(CONFIG, model=SMALL, precision="int8") as fast:
        expected, rounded = distributions(exact), distributions(fast)
        assert fast.digest != exact.digest
        assert fast.port.usage.cached == 0
        assert rounded != pytest.approx(expected, abs=1e-4)
        assert rounded == pytest.approx(expected, abs=0.3)
        with Judge(CONFIG, port=fast.port.backend, cache=False) as again:
            assert distributions(again, STATES[:1]) == pytest.approx(rounded[:3], abs=1e-6)


def test_a_folder_is_the_same_model_and_leaves_no_path_in_the_identity(
    judge, tmp_path, monkeypatch
):
    expected = distributions(judge)
    shutil.copytree(find_checkpoint(SMALL).fetch(), "my-t5", symlinks=False)
    monkeypatch.setenv("TYPEVET_MODEL_DIR", str(tmp_path / "models"))
    with Judge(CONFIG, model=str(tmp_path / "my-t5")) as local:
        assert distributions(local) == pytest.approx(expected, abs=1e-5)
        assert local.identity["model"] == "my-t5"
        assert str(tmp_path) not in json.dumps(local.identity)
    for folder in ("my-t5", "models"):
        shutil.rmtree(folder)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"config.json": '{"model_type": "llama"}'}, "--backend transformers"),
        ({"config.json": '{"model_type": "t5"}'}, "no tokenizer.json"),
        ({"config.json": "{"}, "no readable config.json"),
        ({"config.json": '{"model_type": "t5"}', "tokenizer.json": "{"}, "Cannot convert"),
    ],
)
def test_an_unusable_folder_names_the_cause(files, message, tmp_path, monkeypatch):
    monkeypatch.setenv("TYPEVET_MODEL_DIR", str(tmp_path / "models"))
    Path("model").mkdir()
    for name, text in (files | {"model.safetensors": "cut short"}).items():
        Path("model", name).write_text(text)
    with Judge(CONFIG, model="model") as judge, pytest.raises(TypevetError, match=message):
        judge.judge("Hi")
    assert not [path for path in tmp_path.glob("models/ct2*/*") if path.is_dir()]


@pytest.mark.parametrize("setting", [{"precision": "float16"}, {"device": "mps"}])
def test_settings_that_it_cannot_honour_are_refused(setting):
    with pytest.raises(InputError, match=r"float32|cuda"):
        Judge(CONFIG, model=SMALL, **setting)


OFFLINE = f"""
import socket, sys
def refuse(*_): raise AssertionError("it used the network")
socket.socket.connect = socket.getaddrinfo = refuse
from typevet.config.model import Config
from typevet.runtime.judge import Judge
answer = Judge(Config.of({{"topic": {TOPIC}}}), model="{SMALL}").judge({STATES[0]!r})
loaded = {{"ctranslate2", "tokenizers", "torch", "huggingface_hub"}} & sys.modules.keys()
print(answer.answers["topic"].label, *sorted(loaded))
"""


def test_it_works_offline_without_torch_and_a_cached_run_loads_no_model(judge):
    judge.judge("Have the model here.")
    command = [sys.executable, "-c", OFFLINE]
    assert subprocess.check_output(command, text=True) == "sport ctranslate2 tokenizers\n"
    assert subprocess.check_output(command, text=True) == "sport\n"


@pytest.mark.heavy
def test_it_agrees_with_transformers(judge, backend):
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    folder = find_checkpoint(SMALL).fetch()
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=torch.float32).eval()
    controls = [tokenizer.encode(letter)[0] for letter in "ABC"]
    for state in [*STATES, "The match went on. " * 190]:
        inputs = tokenizer(
            judge.port.prompts(judge.case(state))["topic"][0].text, return_tensors="pt"
        )
        with torch.inference_mode():
            logits = model(**inputs, decoder_input_ids=torch.tensor([[0]])).logits[0, 0]
        shares = logits.softmax(-1)[controls]
        answer = judge.judge(state).answers["topic"]
        assert answer.distribution == pytest.approx((shares / shares.sum()).tolist(), abs=1e-4)
        assert answer.off_option_mass == pytest.approx(1 - shares.sum().item(), abs=1e-4)
