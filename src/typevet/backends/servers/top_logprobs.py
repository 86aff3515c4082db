"""Reading controls out of a list of the likeliest tokens."""

from collections.abc import Hashable, Iterable, Sequence
from math import exp, fsum, log
from typing import Any

from typevet.backends.ports import Scored
from typevet.errors import RowError

_NOT_REPORTED = -9999.0
_ROUNDING = 1e-6


def no_logprobs() -> RowError:
    return RowError(
        "no_logprobs",
        "The server sent no log-probabilities. Use a model and a server that report them: "
        "reasoning models, cloud-hosted Ollama models and some gateways do not.",
    )


def first_token(reply: dict[str, Any]) -> dict[str, Any]:
    """The first entry of a chat reply's `logprobs.content`."""
    choice = reply["choices"][0]
    content = (choice.get("logprobs") or {}).get("content")
    if content and content[0].get("top_logprobs"):
        entry: dict[str, Any] = content[0]
        return entry
    message = choice.get("message") or {}
    if message.get("reasoning_content") or message.get("reasoning"):
        raise RowError(
            "no_logprobs",
            "The model started to think and gave no log-probabilities. Turn thinking mode off "
            "on the server, or use a model without it.",
        )
    raise no_logprobs()


def input_tokens(reply: dict[str, Any]) -> int:
    return int((reply.get("usage") or {}).get("prompt_tokens") or 0)


def reported[Token](entries: Iterable[tuple[Token, Any]]) -> list[tuple[Token, float]]:
    """Without the entries that hold a server's mark for "no value"."""
    found = [(token, float(logprob)) for token, logprob in entries if logprob is not None]
    if not all(logprob <= 0.01 for _, logprob in found):
        raise RowError("bad_probability", "The server gave a value that is not a probability.")
    if not (found := [entry for entry in found if entry[1] > _NOT_REPORTED]):
        raise no_logprobs()
    return found


def read_controls[Token: Hashable](
    entries: Sequence[tuple[Token, float]], wanted: Sequence[Token], tokens: int
) -> Scored:
    """Entries for one control are summed. An absent control gets an upper bound."""
    unlisted = max(1 - fsum(exp(logprob) for _, logprob in entries), _ROUNDING)
    bound = min(log(unlisted), *(logprob for _, logprob in entries))
    variants: dict[Token, list[float]] = {control: [] for control in wanted}
    for token, logprob in entries:
        if token in variants:
            variants[token].append(logprob)
    return Scored(
        tuple(_log_sum(found) if found else bound for found in variants.values()),
        tuple(position for position, found in enumerate(variants.values()) if not found),
        tokens,
    )


def _log_sum(logprobs: list[float]) -> float:
    top = max(logprobs)
    return top + log(fsum(exp(logprob - top) for logprob in logprobs))


def as_fingerprint(entries: Iterable[dict[str, Any]]) -> dict[str, float]:
    pairs = reported((str(entry["token"]), entry["logprob"]) for entry in entries)
    return {token: exp(logprob) for token, logprob in pairs}
