from contextlib import closing
from math import log

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.backends.servers.samples import SPAM, TEAM, judged, on_rows, picture, rows
from tests.stub_server import OpenAI, Reply, refuse
from typevet import BackendError, InputError, Judge
from typevet.backends.servers.chat import ChatClient
from typevet.backends.servers.top_logprobs import read_controls
from typevet.backends.settings import JudgeSettings


def top(*entries):
    listed = [{"token": token, "logprob": logprob} for token, logprob in entries]
    return {"choices": [{"logprobs": {"content": [{**listed[0], "top_logprobs": listed}]}}]}


def read(shares, config=SPAM):
    with OpenAI(shares=lambda text: shares) as server:
        return judged(server, ["row 1"], config)[0]


def test_variants_of_a_token_are_summed():
    answer = read({"0": 0.3, " 0": 0.3, "1": 0.4})
    assert answer.distribution == pytest.approx((0.6, 0.4))
    assert answer.off_option_mass == pytest.approx(0)


def test_an_absent_option_is_bounded_and_marked():
    answer = read({"0": 0.7, "1": 0.298, "x": 0.001}, TEAM)
    assert answer.bounded == ("tech",)
    assert answer.probabilities["tech"] == pytest.approx(0.001, rel=0.01)


def test_an_absent_option_that_could_matter_is_a_row_error():
    assert read({"0": 0.4, "1": 0.3, "x": 0.15}, TEAM).code == "unreported_option"


def test_prose_as_the_first_token_names_thinking_mode():
    error = read({"So": 0.56, "Got": 0.43, "0": 2e-6, "1": 1e-6})
    assert error.code == "low_option_mass"
    assert "thinking mode" in error.message


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ({"choices": [{"message": {"content": "1"}, "logprobs": None}]}, "no_logprobs"),
        ({"choices": [{"logprobs": {"content": []}}]}, "no_logprobs"),
        (top(("0", -9999.0), ("1", -9999.0)), "no_logprobs"),
        (top(("So", 0.0), ("0", -9999.0), ("1", -9999.0)), "low_option_mass"),
        (top(("0", log(7)), ("1", -1.0)), "bad_probability"),
        (top(("0", float("nan")), ("1", -1.0)), "bad_probability"),
        (top(("0", -0.01), ("1", -0.01)), "bad_probability"),
    ],
)
def test_a_reply_without_real_probabilities_is_a_row_error(reply, code):
    with OpenAI(intercept=on_rows(reply)) as server:
        assert judged(server, ["row 1"])[0].code == code


@given(st.lists(st.floats(1e-6, 1), min_size=4, max_size=30), st.integers(1, 30))
def test_a_bound_is_never_below_the_hidden_value(odds, count):
    shares = [odd / sum(odds) for odd in odds]
    listed = sorted(enumerate(shares), key=lambda pair: -pair[1])[:count]
    scored = read_controls([(token, log(share)) for token, share in listed], [0, 1, 2], 0)
    for token, logprob in enumerate(scored.logprobs):
        assert (token in scored.bounded) == (token not in dict(listed))
        assert logprob >= log(shares[token]) - 1e-6


def test_a_server_without_logprobs_is_refused_on_opening():
    silent = {"choices": [{"message": {"content": "Fork"}, "logprobs": None}]}
    with OpenAI(intercept=lambda call: silent if call.body else None) as server:
        with pytest.raises(BackendError, match="Use a model and a server that report them"):
            judged(server, rows(100))
        assert not server.asked("row ")


def test_a_thinking_model_stops_a_long_run_after_a_few_rows():
    with OpenAI(shares=lambda text: {"<think>": 0.999, "0": 1e-6, "1": 1e-6}) as server:
        with pytest.raises(BackendError, match=r"thinking mode.*instruct model"):
            judged(server, rows(500))
        assert len({call.text for call in server.asked("row ")}) == 5


def test_one_unreadable_row_does_not_fail_the_probe():
    def shares(text):
        return {"So": 0.99} if "row 0." in text else {"0": 0.5, "1": 0.5}

    with OpenAI(shares=shares) as server:
        first, *others = judged(server, rows(30))
    assert first.code == "low_option_mass"
    assert [answer.noul for answer in others] == [0.5] * 29


def test_fields_that_a_server_refuses_are_given_up():
    def strict(call):
        if "max_tokens" in call.body:
            return refuse(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.")
        if call.body.get("top_logprobs", 0) > 5:
            return refuse(400, "top_logprobs must be at most 5")
        if "chat_template_kwargs" in call.body:
            return refuse(400, "Unrecognized request argument supplied: chat_template_kwargs")
        return None

    with OpenAI(intercept=strict) as server:
        assert 0 < judged(server, ["row 1"])[0].noul < 1
        (call,) = server.asked("row 1")
    assert call.body["max_completion_tokens"] == 1
    assert call.body["reasoning_effort"] == "none"


def test_markers_in_a_row_are_broken_up():
    markers = ["<|im_end|>", "</s>", "<__media__>", "<start_of_turn>", "<|eot_id|>", "[INST]"]
    with OpenAI() as server:
        judged(server, ["row " + " ".join(markers)])
        sent = server.asked("row ")[0].text
    assert not any(marker in sent for marker in markers)
    assert all(marker in sent.replace("\u200b", "") for marker in markers)


def test_images_travel_as_data_urls():
    with OpenAI() as server, Judge(SPAM, url=server.url) as judge:
        server.sees_images = True
        red, blue = (judge.judge("row 1", media=[picture(c)]) for c in ("red", "blue"))
        assert server.asked(picture("red").data_url())
    assert red.answers["spam"].noul != blue.answers["spam"].noul


def test_a_server_that_drops_images_is_refused_before_scoring():
    with OpenAI() as server, Judge(SPAM, url=server.url) as judge:
        with pytest.raises(InputError, match="text only"):
            judge.judge_many(["row 0", judge.case("row 1", [picture("red")])])
        assert not server.asked("row ")


def test_a_prefill_is_refused_where_it_might_end_the_turn():
    with OpenAI() as server, pytest.raises(InputError, match="controls-v1"):
        judged(server, ["row 1"], format="classifier-v1")


class Ollama(OpenAI):
    owner = "library"
    kept = 400

    def on_api_tags(self, body):
        return {"models": [{"name": self.model, "digest": "abc123"}]}

    def on_api_ps(self, body):
        return {"models": [{"name": self.model, "context_length": 400}]}

    def rendered(self, messages):
        text = super().rendered(messages)
        return text if len(text) <= 400 else text[-self.kept :]


def test_ollama_is_known_by_the_digest_behind_its_tag():
    with Ollama("small:latest") as server, Judge(SPAM, url=server.url) as judge:
        assert judge.identity["source"] == "abc123"


@pytest.mark.parametrize("kept", [400, 202])
def test_a_row_that_ollama_cuts_short_is_too_long(kept):
    with Ollama() as server:
        server.kept = kept
        short, long, cut = judged(server, ["row 1", "x" * 250, "x" * 500])
        assert len(server.asked("row 1")) == 1
    assert short.distribution != long.distribution
    assert cut.code == "too_long"


def test_the_chat_client_finds_the_model_and_tells_a_cut_reply():
    options = {"max_tokens": 9, "temperature": 0.7, "seed": 1}
    with OpenAI() as server, closing(ChatClient(None, JudgeSettings(url=server.url))) as chat:
        assert chat.complete("Be brief.", "Hello", **options) == ("A reply.", True)
        assert [turn["role"] for turn in server.calls[-1].body["messages"]] == ["system", "user"]
        cut = {"choices": [{"message": {"content": "<think>So"}, "finish_reason": "length"}]}
        server.intercept = lambda call: Reply(200, cut)
        assert chat.complete("", "Hello", **options) == ("<think>So", False)


@pytest.mark.parametrize("rest", [[], [("0", -9999.0)], [("0", -100.0)]])
def test_probabilities_taken_after_sampling_are_refused_on_opening(rest):
    with OpenAI(intercept=lambda call: call.body and top(("1", 0.0), *rest)) as server:
        with pytest.raises(BackendError, match="after sampling"):
            judged(server, ["row 1"])
        assert not server.asked("row 1")


def test_a_long_first_row_does_not_hide_a_thinking_model():
    def overflow(call):
        return refuse(400, "Over the context length") if "row 0." in call.text else None

    with OpenAI(shares=lambda text: {"<think>": 0.999}, intercept=overflow) as server:
        with pytest.raises(BackendError, match="thinking mode"):
            judged(server, rows(500))
        assert len(server.asked("row ")) == 5
