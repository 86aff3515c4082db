"""vLLM, which reports the log-probabilities of chosen token ids."""

from collections.abc import Sequence
from functools import lru_cache, partial
from math import exp, log
from typing import Any

from typevet.backends.ports import Scored, control_token_ids
from typevet.backends.servers.chat import CONTINUE_THE_REPLY, THINKING_OFF, wire_messages
from typevet.backends.servers.endpoint import Endpoint
from typevet.backends.servers.openai import OpenAIServer
from typevet.backends.servers.replicas import ScoringServerBackend
from typevet.backends.servers.served import Served
from typevet.backends.servers.top_logprobs import (
    first_token,
    input_tokens,
    no_logprobs,
    read_controls,
    reported,
)
from typevet.backends.settings import JudgeSettings
from typevet.errors import JudgmentValidationError
from typevet.prompts.prompt import Prompt

_NEGLIGIBLE = 1e-6
_JITTER = 1.0  # in nats, between two calls on a busy server
_LINE_START = "\n"  # SentencePiece adds a space to the start of a text, but not of a line
_BEGINNINGS = ("<bos>", "<s>", "<|begin_of_text|>")

type _Entries = list[tuple[int, float]]


def tokenize(endpoint: Endpoint, model: str, text: str) -> tuple[int, ...]:
    body = {"model": model, "prompt": text, "add_special_tokens": False}
    return tuple(map(int, endpoint.post("/tokenize", body)["tokens"]))


class VllmServer(OpenAIServer):
    backend = "vllm"
    provider = None
    concurrency = 64
    probe_advice = (
        "If the model's template ignores enable_thinking, start vLLM with a --chat-template "
        "that closes the thought."
    )

    def __init__(self, endpoint: Endpoint, model: str | None) -> None:
        super().__init__(endpoint, model)
        del self._options["reasoning_effort"]
        self._tokenize = lru_cache(4096)(lambda text: tokenize(endpoint, self.model, text))
        self._control_ids = lru_cache(4096)(partial(control_token_ids, tokenize=self._tokenize))

    def describe(self) -> Served:
        served = super().describe()
        tokenize(self.endpoint, self.model, _LINE_START)  # a gateway in front may not have it
        return served

    def prepare(self, requests: Sequence[Prompt]) -> None:
        for prompt in requests:
            if prompt.prefix is not None and prompt.media:
                raise JudgmentValidationError(
                    "vLLM takes images only through its own chat template. Leave out the "
                    "framing or served_template."
                )
            self._ids(prompt)

    def score(self, request: Prompt) -> Scored:
        ids = self._ids(request)
        ask = partial(self._ask, request, self._raw_prompt(request))
        entries, tokens = ask(logprob_token_ids=ids)
        scored = read_controls(entries, ids, tokens)
        if not scored.bounded:
            return scored
        # An older server ignores logprob_token_ids and sends its top 20. It does report the
        # token that it sampled, so each control that could matter is forced in turn.
        logprobs, bounded = list(scored.logprobs), []
        mass = sum(exp(logprob) for token, logprob in entries if token in ids)
        for position in scored.bounded:
            bound = logprobs[position]
            if exp(bound) > _NEGLIGIBLE * mass:
                forced, more = ask(allowed_token_ids=[ids[position]])
                tokens += more
                value = dict(forced).get(ids[position], 0.0)
                if value < min(bound + _JITTER, log(0.99)):  # else it was taken after the mask
                    logprobs[position] = value
                    continue
            bounded.append(position)
        return Scored(tuple(logprobs), tuple(bounded), tokens)

    def _ids(self, prompt: Prompt) -> tuple[int, ...]:
        boundary = _LINE_START + prompt.answer_prefix
        return prompt.token_ids or self._control_ids(prompt.controls, boundary=boundary)

    def _raw_prompt(self, prompt: Prompt) -> dict[str, Any] | None:
        """Fields for `/v1/completions`, or None where the chat route reads it right."""
        if prompt.prefix is not None:
            has_bos = prompt.prefix.startswith(_BEGINNINGS)
            return {"prompt": prompt.prefix, "add_special_tokens": not has_bos}
        if not prompt.answer_prefix or prompt.media:
            return None
        # As a chat turn, the start of a reply may lose its last space and its empty thought.
        body = {"model": self.model, "messages": wire_messages(prompt.messages), **THINKING_OFF}
        turns = self.endpoint.post("/tokenize", body)["tokens"]
        start = self._tokenize(_LINE_START + prompt.answer_prefix)
        return {"prompt": [*turns, *start[len(self._tokenize(_LINE_START)) :]]}

    def _ask(self, prompt: Prompt, raw: dict[str, Any] | None, **more: Any) -> tuple[_Entries, int]:
        more["return_tokens_as_token_ids"] = True
        if raw is None:
            more |= CONTINUE_THE_REPLY if prompt.answer_prefix else {}
            reply = self._chat(prompt.messages, prompt.answer_prefix, **more)
            sampled = first_token(reply)
            top = {e["token"]: e["logprob"] for e in [sampled, *sampled["top_logprobs"]]}
        else:
            options = {"max_tokens": 1, "temperature": 0, "logprobs": self._options["top_logprobs"]}
            body = {"model": self.model, **raw, **options, **more}
            reply = self.endpoint.post("/v1/completions", body)
            self._note_model(reply)
            if not (tops := (reply["choices"][0].get("logprobs") or {}).get("top_logprobs")):
                raise no_logprobs()
            top = tops[0]
        entries = reported((int(token.removeprefix("token_id:")), p) for token, p in top.items())
        return entries, input_tokens(reply)


def open_backend(settings: JudgeSettings) -> ScoringServerBackend:
    return ScoringServerBackend(VllmServer, settings)
