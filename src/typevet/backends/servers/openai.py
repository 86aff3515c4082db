"""Any OpenAI-compatible chat server, read through its top log-probabilities."""

from collections.abc import Sequence
from math import inf
from typing import Any, ClassVar

from typevet.backends.ports import Scored
from typevet.backends.servers.address import OPENAI, Provider
from typevet.backends.servers.chat import (
    CHAT_ROUTE,
    CONTINUE_THE_REPLY,
    negotiate,
    wire_messages,
    without_thinking,
)
from typevet.backends.servers.endpoint import Endpoint
from typevet.backends.servers.replicas import ScoringServerBackend
from typevet.backends.servers.served import (
    DATED_SNAPSHOT,
    FINGERPRINT_PROMPT,
    Served,
    choose_model,
    listed_models,
    weight_facts,
    without_path,
)
from typevet.backends.servers.server import Server, sample_image
from typevet.backends.servers.top_logprobs import (
    as_fingerprint,
    first_token,
    input_tokens,
    read_controls,
    reported,
)
from typevet.backends.settings import JudgeSettings
from typevet.errors import JudgmentValidationError, RowError
from typevet.prompts.prompt import Message, Prompt

_TOP = 20
_NOTHING = 1e-30
_OLLAMA = "library"
_OLLAMA_CONTEXT = 2048
_TO_CONTINUE_A_REPLY: dict[str | None, dict[str, Any]] = {
    "llamacpp": {},
    "vllm": CONTINUE_THE_REPLY,
    "sglang": {"continue_final_message": True},
}
"""By `owned_by`. Any other server might take the start of a reply for a finished turn."""
_SELF_HOSTED = {*_TO_CONTINUE_A_REPLY, _OLLAMA}


class OpenAIServer(Server[Prompt]):
    backend = "openai"
    provider: ClassVar[Provider | None] = OPENAI
    probe_advice = (
        "This server did not act on the request to turn thinking off, if that is the cause: "
        "choose an instruct model."
    )

    def __init__(self, endpoint: Endpoint, model: str | None) -> None:
        super().__init__(endpoint, model)
        self._owner: str | None = None
        self._maybe_cut_from = inf
        self._options = without_thinking(endpoint) | {
            "max_tokens": 1,
            "temperature": 0,
            "logprobs": True,
            "top_logprobs": _TOP,
        }

    def describe(self) -> Served:
        hosted = self.endpoint.address.provider is not None
        listed = {} if hosted and self.model else listed_models(self.endpoint)
        self.model = choose_model(self.model, listed, strict=self.backend == "vllm")
        request = self._request([Message("user", (FINGERPRINT_PROMPT,))])
        reply, self._options = negotiate(self.endpoint, request, self._options)
        fingerprint = as_fingerprint(first_token(reply)["top_logprobs"])
        _require_raw(fingerprint)
        name = reply.get("model") or self.model
        entry = listed.get(name) or listed.get(self.model) or listed.get(f"{name}:latest") or {}
        self._owner = entry.get("owned_by")
        identity = {"backend": self.backend, "model": without_path(name), **weight_facts(entry)}
        if self._owner == _OLLAMA:
            tags = self.endpoint.get_if_there("/api/tags").get("models", ())
            identity["source"] = {tag["name"]: tag["digest"] for tag in tags}.get(entry["id"])
            running = self.endpoint.get_if_there("/api/ps").get("models") or ()
            contexts = {model["name"]: model.get("context_length") for model in running}
            self._maybe_cut_from = (contexts.get(entry["id"]) or _OLLAMA_CONTEXT) // 2 - 1
        self._note_model(reply)
        is_fixed = DATED_SNAPSHOT.search(name) and self._owner not in _SELF_HOSTED
        is_fixed = is_fixed and not weight_facts(entry)
        return Served(identity, {} if is_fixed else fingerprint)

    def sees_images(self) -> bool:
        """Some servers drop an image without a word, which the token count gives away."""
        try:
            seen, unseen = (
                input_tokens(self._chat([Message("user", (*image, FINGERPRINT_PROMPT))]))
                for image in ([sample_image()], [])
            )
        except RowError:
            return False
        return seen > unseen or not unseen

    def prepare(self, requests: Sequence[Prompt]) -> None:
        if any(prompt.prefix is not None for prompt in requests):
            raise JudgmentValidationError(
                "A chat server frames every prompt itself. For a framing or a served_template, "
                "use the llama-cpp or vllm backend."
            )
        if self._owner not in _TO_CONTINUE_A_REPLY and any(p.answer_prefix for p in requests):
            raise JudgmentValidationError(
                f"This format starts the model's reply, which {self.endpoint.address} is not "
                "known to continue. Use --format controls-v1, or llama.cpp, vLLM or SGLang."
            )

    def score(self, request: Prompt) -> Scored:
        more = _TO_CONTINUE_A_REPLY[self._owner] if request.answer_prefix else {}
        reply = self._chat(request.messages, request.answer_prefix, **more)
        entries = first_token(reply)["top_logprobs"]
        found = reported((entry["token"].strip(" \t\n▁Ġ"), entry["logprob"]) for entry in entries)
        tokens = input_tokens(reply)
        if tokens >= self._maybe_cut_from:
            self._require_whole(request, tokens)
        return read_controls(found, request.controls, tokens)

    def _require_whole(self, request: Prompt, tokens: int) -> None:
        """Ollama silently cuts a long prompt to a fixed size, which more text then leaves alone."""
        *earlier, last = request.messages
        longer = self._chat([*earlier, Message(last.role, (*last.parts, " And more."))])
        if input_tokens(longer) <= tokens:
            raise RowError(
                "too_long",
                "The prompt does not fit in Ollama's context. Raise OLLAMA_CONTEXT_LENGTH.",
            )

    def _request(self, messages: Sequence[Message], answer_prefix: str = "") -> dict[str, Any]:
        return {"model": self.model, "messages": wire_messages(messages, answer_prefix)}

    def _chat(self, messages: Sequence[Message], answer_prefix: str = "", **more: Any) -> Any:
        body = self._request(messages, answer_prefix) | self._options | more
        reply = self.endpoint.post(CHAT_ROUTE, body)
        self._note_model(reply)
        return reply


def _require_raw(fingerprint: dict[str, float]) -> None:
    """No model is certain of this answer. A server that says so would give only 0s and 1s."""
    if [share for share in fingerprint.values() if share > _NOTHING] == [1.0]:
        raise RowError(
            "no_logprobs",
            "The server gives its chosen token a probability of 1, so it reports probabilities "
            "after sampling, or forces a thought. Set it to report the model's raw ones.",
        )


def open_backend(settings: JudgeSettings) -> ScoringServerBackend:
    return ScoringServerBackend(OpenAIServer, settings)
