"""From `--reflector` to a chat model."""

from contextlib import ExitStack

from typevet.backends.settings import JudgeSettings
from typevet.evolution.proposers.reflector import Chat


def open_reflector(
    model: str | None, url: str | None, key_env: str | None, judge: JudgeSettings, opened: ExitStack
) -> Chat:
    """On a server, or without `url` in this process. The judge's key never goes to it."""
    if url is None and model is not None:
        from typevet.backends.causal.chat import LocalChat

        local = LocalChat(model, judge)
        opened.callback(local.close)
        return local
    from typevet.backends.servers.chat import ChatClient

    settings = JudgeSettings.model_validate(
        {"url": url, "key_env": key_env, "timeout": judge.timeout}
    )
    client = ChatClient(model, settings)
    opened.callback(client.close)
    return client
