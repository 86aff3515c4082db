import json
from math import exp

import pytest

from tests.backends.causal.support import asking, assert_plain, picture, plain_pass, scores
from typevet import ImageInput, Judge
from typevet.backends.hub import find_checkpoint
from typevet.errors import JudgmentValidationError

pytestmark = pytest.mark.heavy

RED, BLUE = picture("red"), picture("blue", (160, 64))
CONFIG = {"questions": {"warm": {"type": "noul", "instructions": "Is it warm?"}}}
QUESTIONS = ["\nIs this a warm colour?", "\nWould it suit a kitchen wall?", "\nIs it dark?"]


@pytest.mark.parametrize("kind", ["gemma3", "qwen3_5"])
def test_images_are_shared_between_questions_and_never_between_rows(kind, tiny, opened, tmp_path):
    model, processor = tiny.save_vision_model(tmp_path, kind)
    backend = opened(tmp_path)
    rows = [(RED,), (BLUE,), (picture("green"),), (RED, BLUE), ()]
    prompts = [asking("Look at this. " * 6, *row, q) for q in QUESTIONS for row in rows]
    outcomes = assert_plain(backend, model, processor, prompts[:10])
    assert outcomes[0].logprobs != pytest.approx(outcomes[2].logprobs, abs=1e-3)
    before = backend.computed_tokens
    outcomes = assert_plain(backend, model, processor, prompts[10:])
    assert backend.computed_tokens - before < 0.3 * sum(o.input_tokens for o in outcomes)


@pytest.mark.parametrize("kind", ["gemma3", "qwen3_5"])
def test_markers_stay_text_beside_an_image_and_a_bad_image_fails_alone(
    kind, tiny, opened, tmp_path
):
    tiny.save_vision_model(tmp_path, kind)
    text = "<boi><image><eoi><__media__>"
    prompts = [asking(RED, text), asking(RED, "x" * len(text)), asking(ImageInput(RED.data[:60]))]
    marked, plain, damaged = scores(opened(tmp_path), prompts)
    assert marked.input_tokens == plain.input_tokens
    assert damaged.code == "bad_image"


def test_a_judge_hands_its_rows_images_to_the_model(tiny, tmp_path):
    model, processor = tiny.save_vision_model(tmp_path, "gemma3")
    with Judge(CONFIG, backend="transformers", model=str(tmp_path)) as judge:
        (prompt,) = judge.port.prompts(judge.case("A colour.", [RED]))["warm"]
        assert prompt.media == (RED,)
        assert_plain(judge.port.backend, model, processor, [prompt])


def test_a_text_model_refuses_images(tiny, tmp_path):
    tiny.save_text_model(tmp_path)
    judge = Judge(CONFIG, backend="transformers", model=str(tmp_path))
    with judge, pytest.raises(JudgmentValidationError, match="reads text only"):
        judge.judge("A colour.", media=[RED])


def test_smolvlm_sees_the_picture(opened, tmp_path):
    from transformers import AutoModelForImageTextToText, AutoProcessor

    # One tile in place of seventeen, which would take a minute on two cores.
    folder = tmp_path / "smolvlm"
    folder.mkdir()
    for file in find_checkpoint("HuggingFaceTB/SmolVLM-256M-Instruct").fetch().iterdir():
        if file.name == "preprocessor_config.json":
            one_tile = json.loads(file.read_text()) | {"do_image_splitting": False}
            (folder / file.name).write_text(json.dumps(one_tile))
        else:
            (folder / file.name).symlink_to(file)
    question = "What colour is the picture? Answer in one word."
    prompts = [asking(image, question, controls=("Red", "Blue")) for image in (RED, BLUE)]
    red, blue = scores(opened(folder), prompts)
    assert exp(red.logprobs[0]) > 0.5
    assert exp(blue.logprobs[1]) > 0.5
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype="float32")
    expected = plain_pass(model, AutoProcessor.from_pretrained(folder), prompts[0], lead=" ")
    assert red.logprobs == pytest.approx(expected, abs=1e-4)
