"""The chat-completions route, for judges and for the reflector that proposes wording."""

from collections.abc import Sequence
from typing import Any

from typevet.backends.retries import insist
from typevet.backends.servers.address import OPENAI, addresses
from typevet.backends.servers.endpoint import Endpoint
from typevet.backends.servers.faults import malformed_replies
from typevet.backends.servers.served import choose_model, listed_models
from typevet.backends.settings import JudgeSettings
from typevet.errors import BackendError, RowError
from typevet.prompts.framing import defused_parts
from typevet.prompts.markers import defuse
from typevet.prompts.prompt import Message

CHAT_ROUTE = "/v1/chat/completions"
THINKING_OFF = {"chat_template_kwargs": {"enable_thinking": False}}
CONTINUE_THE_REPLY = {"continue_final_message": True, "add_generation_prompt": False}

_FEW_LOGPROBS = 5
_EXTRAS = ("chat_template_kwargs", "reasoning_effort")
_OPTIONAL = (*_EXTRAS, "temperature", "seed")


def wire_messages(messages: Sequence[Message], answer_prefix: str = "") -> list[dict[str, Any]]:
    turns = [{"role": message.role, "content": _content(message)} for message in messages]
    return turns + [{"role": "assistant", "content": answer_prefix}] * bool(answer_prefix)


def _content(message: Message) -> str | list[dict[str, Any]]:
    parts = defused_parts(message)
    if all(isinstance(part, str) for part in parts):
        return "".join(map(str, parts))
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image_url", "image_url": {"url": part.data_url()}}
        for part in parts
    ]


def negotiate(
    endpoint: Endpoint, request: dict[str, Any], options: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """The reply, and what is left of `options` once the server accepts them.

    Servers differ in how thinking is turned off and in which fields they refuse, and say so.
    """
    while True:
        try:
            return endpoint.post(CHAT_ROUTE, request | options), options
        except RowError as error:
            fewer = _without_refused(options, error.message)
            if error.code != "rejected" or fewer == options:
                raise
            options = fewer


def _without_refused(options: dict[str, Any], complaint: str) -> dict[str, Any]:
    if "max_tokens" in options and "max_completion_tokens" in complaint:
        return {key.replace("max_", "max_completion_"): value for key, value in options.items()}
    if "logprobs" in complaint and options.get("top_logprobs", 0) > _FEW_LOGPROBS:
        return options | {"top_logprobs": _FEW_LOGPROBS}
    refused = [key for key in _OPTIONAL if key in options and key in complaint] or _EXTRAS
    return {key: value for key, value in options.items() if key not in refused}


def without_thinking(endpoint: Endpoint) -> dict[str, Any]:
    effort = {"reasoning_effort": "none"}  # what OpenAI and Ollama read
    return effort if endpoint.address.provider else THINKING_OFF | effort


class ChatClient:
    """Without `settings.url` it calls OpenAI. Without `model`, the server's only one."""

    def __init__(self, model: str | None, settings: JudgeSettings) -> None:
        self._endpoints = [Endpoint(at, settings.timeout) for at in addresses(settings, OPENAI)]
        self._refused: set[str] = set()
        self.model = model

    def complete(
        self, system: str, user: str, *, max_tokens: int, temperature: float, seed: int
    ) -> tuple[str, bool]:
        """The reply, and whether the model ended it itself."""
        turns = [("system", system)] * bool(system) + [("user", user)]
        messages = [{"role": role, "content": defuse(text)} for role, text in turns]
        options = {"max_tokens": max_tokens, "temperature": temperature, "seed": seed}
        try:
            return insist(lambda: self._complete(messages, options))
        except RowError as error:
            raise BackendError(str(error)) from None

    def _complete(self, messages: list[Any], options: dict[str, Any]) -> tuple[str, bool]:
        endpoint = self._endpoints[0]
        self._endpoints = [*self._endpoints[1:], endpoint]  # a retry goes to the next replica
        options = without_thinking(endpoint) | options
        options = {key: value for key, value in options.items() if key not in self._refused}
        with malformed_replies(endpoint.address):
            self.model = self.model or choose_model(None, listed_models(endpoint))
            request = {"model": self.model, "messages": messages}
            reply, accepted = negotiate(endpoint, request, options)
            self._refused |= (options.keys() - accepted.keys()) & set(_OPTIONAL)
            choice = reply["choices"][0]
            text: str = (choice["message"].get("content") or "").strip()
            return text, choice.get("finish_reason") not in ("length", "content_filter")

    def close(self) -> None:
        for endpoint in self._endpoints:
            endpoint.close()
