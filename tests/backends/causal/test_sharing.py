"""Sharing prefixes never changes an answer, whatever the architecture."""

from random import Random

import pytest

from tests.backends.causal.support import asking, assert_plain, scores

pytestmark = pytest.mark.heavy

PLAIN_ATTENTION = [
    "cohere2", "gemma", "gemma2", "gemma3_text", "gemma4_text", "glm4", "gpt2", "gpt_neox",
    "gpt_oss", "granite", "llama", "ministral", "mistral", "mixtral", "olmo2", "olmo3", "phi",
    "phi3", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe", "smollm3",
]  # fmt: skip
WINDOW = {"sliding_window": 24}
LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 100.0,
    "original_max_position_embeddings": 100,
    "short_factor": [1.0] * 4,
    "long_factor": [4.0] * 4,
}
OTHERS = {
    "mistral": WINDOW,
    "gemma2": WINDOW,
    "gemma3_text": WINDOW,
    "gemma4_text": WINDOW,
    "gpt_oss": WINDOW,
    "llama4_text": {"attention_chunk_size": 24},
    "bloom": {},
    "mamba2": {},
    "granitemoehybrid": {},
    "falcon_h1": {},
    "lfm2": {},
    "qwen3_5_text": {},
}

STATES = ["The parcel came a week late and the box was wet through.", "Thanks, all good."]
QUESTIONS = ["Angry?", "Is this about a delivery?", "Is this about money?"]


def grid(questions=QUESTIONS, states=STATES):
    return [asking(f"Read this message: {s}\n{q}") for q in questions for s in states]


def share_computed(backend, model, words, prompts):
    before = backend.computed_tokens
    outcomes = assert_plain(backend, model, words, prompts)
    return (backend.computed_tokens - before) / sum(o.input_tokens for o in outcomes)


def warmed(backend):
    scores(backend, [asking("The first call also runs the backend's own checks.")])
    return backend


def test_every_architecture_of_the_tree_is_tested_here():
    from typevet.backends.causal.engine import TREE_MODELS

    assert set(PLAIN_ATTENTION) == TREE_MODELS


@pytest.mark.parametrize("kind", PLAIN_ATTENTION)
def test_plain_attention_computes_each_shared_token_once(kind, tiny, opened, tmp_path):
    model, words = tiny.save_text_model(tmp_path, kind)
    backend = warmed(opened(tmp_path))
    assert share_computed(backend, model, words, grid()) < 0.5
    before = backend.computed_tokens
    assert_plain(backend, model, words, grid()[:2])
    assert backend.computed_tokens - before == 2


@pytest.mark.parametrize("kind", OTHERS)
def test_windows_and_recurrent_layers_share_and_stay_exact(kind, tiny, opened, tmp_path):
    model, words = tiny.save_text_model(tmp_path, kind, **OTHERS[kind])
    backend = warmed(opened(tmp_path))
    assert share_computed(backend, model, words, grid()) < 0.7
    assert share_computed(backend, model, words, grid(["Would you call it rude?"])) < 0.55


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("mamba", {}),
        ("jamba", {}),
        ("rwkv", {}),
        ("recurrent_gemma", {"attention_window_size": 24}),
        ("phi3", {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 100}),
        ("mistral", {"sliding_window": 100}),
    ],
)
def test_models_that_share_little_or_change_with_length(kind, changes, tiny, opened, tmp_path):
    model, words = tiny.save_text_model(tmp_path, kind, **changes)
    backend = opened(tmp_path)
    lengths = [outcome.input_tokens for outcome in assert_plain(backend, model, words, grid())]
    assert min(lengths) < 100 < max(lengths)
    assert_plain(backend, model, words, grid(["Rude?"]))


@pytest.mark.parametrize("kind", ["mamba", "jamba", "rwkv", "recurrent_gemma"])
def test_a_lost_recurrent_state_is_not_taken_for_rounding(kind, tiny, opened, tmp_path):
    tiny.save_text_model(tmp_path, kind)
    together = scores(opened(tmp_path, precision="bfloat16"), grid())
    assert together[:1] == scores(opened(tmp_path, precision="bfloat16"), grid()[:1])


@pytest.mark.parametrize("kind", ["llama", "qwen3_5_text"])
def test_a_new_wording_reuses_the_rows_of_earlier_calls(kind, tiny, opened, tmp_path):
    model, words = tiny.save_text_model(tmp_path, kind)
    backend = warmed(opened(tmp_path))
    states = [f"{number}: {STATES[0] * 4}" for number in range(5)]
    shares = [share_computed(backend, model, words, grid([q], states)) for q in QUESTIONS]
    assert shares[0] > 0.8
    # A recurrent state cannot be rewound, so it takes a second wording to show where rows end.
    assert shares[1 if kind == "llama" else 2] < 0.2


@pytest.mark.parametrize("megabytes", [0, 1])
@pytest.mark.parametrize("kind", ["llama", "lfm2"])
def test_any_traffic_stays_exact_within_the_bound(
    kind, megabytes, tiny, opened, tmp_path, monkeypatch
):
    monkeypatch.setenv("TYPEVET_PREFIX_MB", str(megabytes))
    model, words = tiny.save_text_model(tmp_path, kind, head_dim=128)
    backend, random = opened(tmp_path), Random(0)
    pieces = [letter * length for letter in "abc" for length in (1, 19, 40)]
    stored = []
    for _ in range(8):
        texts = ["".join(random.choices(pieces, k=random.randint(0, 4))) for _ in range(6)]
        assert_plain(backend, model, words, [asking(text) for text in [*texts, texts[0]]])
        stored.append(backend.stored_bytes / 2**20)
    assert 0.4 * megabytes <= max(stored) <= megabytes


def test_an_interrupted_pass_leaves_nothing_wrong_in_store(tiny, opened, tmp_path, monkeypatch):
    from typevet.errors import BackendError

    model, words = tiny.save_text_model(tmp_path)
    backend = warmed(opened(tmp_path))

    def exhausted(*_, **__):
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")

    with monkeypatch.context() as patch:
        patch.setattr(type(model), "forward", exhausted)
        with pytest.raises(BackendError, match="ran out of memory"):
            scores(backend, grid())
    assert_plain(backend, model, words, grid())


def test_bfloat16_shares_too_and_is_another_judge(tiny, opened, tmp_path):
    tiny.save_text_model(tmp_path)
    full, half = opened(tmp_path), warmed(opened(tmp_path, precision="bfloat16"))
    before = half.computed_tokens
    pairs = list(zip(scores(full, grid()), scores(half, grid()), strict=True))
    for exact, rough in pairs:
        assert rough.logprobs == pytest.approx(exact.logprobs, abs=0.2)
    assert half.computed_tokens - before < 0.5 * sum(rough.input_tokens for _, rough in pairs)
    assert full.identity != half.identity
