"""From `--reflector` to a chat model."""

from contextlib import ExitStack

from typevet.backends.settings import JudgeSettings
from typevet.evolution.proposers.reflector import Chat

_TIMES_THE_JUDGES_TIMEOUT = 5
"""The judge writes one token, and a reflector on a CPU may take minutes over hundreds."""


def open_reflector(
    model: str | None, url: str | None, key_env: str | None, judge: JudgeSettings, opened: ExitStack
) -> Chat:
    """On a server, or without `url` in this process. The judge's key never goes to it."""
    if url is None and model is not None:
        from typevet.backends.causal.chat import LocalChat

        local = LocalChat(model, judge)
        opened.callback(local.close)
        return local
    from typevet.evolution.served_reflector import ServedReflector

    client = ServedReflector(model, url, key_env, judge.timeout * _TIMES_THE_JUDGES_TIMEOUT)
    opened.callback(client.close)
    return client
