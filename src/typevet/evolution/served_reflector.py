"""A reflector on a chat server."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from typevet.backends.retries import insist
from typevet.backends.servers.address import GENERAL_KEY, OPENAI, addresses, parse_address
from typevet.backends.servers.chat import ChatClient
from typevet.backends.servers.endpoint import Endpoint
from typevet.backends.servers.faults import malformed_replies
from typevet.backends.servers.served import choose_model, listed_models, without_path
from typevet.backends.settings import JudgeSettings
from typevet.errors import TypevetError

_OWN_ADVICE = {
    f"A URL from a config gets no key: pass it with --url, and set {GENERAL_KEY}.": (
        "Name the variable that holds its key with --key-env."
    ),
    " and --backend": "",
    " or lower --concurrency": ", and run the same command to resume",
    "--model": "--reflector",
    "--url": "--reflector-url",
    "--key-env": "--reflector-key-env",
}


class ServedReflector:
    """Knows its model from the start, since a resumed search must find the same one."""

    def __init__(
        self, model: str | None, url: str | None, key_env: str | None, timeout: float | None
    ) -> None:
        with _blamed():
            settings = _settings(url, key_env, timeout)
            model = model or _only_model(settings)
            self._client = ChatClient(model, settings)
        self.model = without_path(model)

    def complete(
        self, system: str, user: str, *, max_tokens: int, temperature: float, seed: int
    ) -> tuple[str, bool]:
        with _blamed():
            return self._client.complete(
                system, user, max_tokens=max_tokens, temperature=temperature, seed=seed
            )

    def close(self) -> None:
        self._client.close()


def _settings(url: str | None, key_env: str | None, timeout: float | None) -> JudgeSettings:
    """As for a config's URL, which gets only its provider's key: the general one is the judge's."""
    keyless = url is not None and not (key_env or parse_address(url).authorization)
    return JudgeSettings.model_validate(
        {"url": url, "key_env": key_env, "timeout": timeout, "url_from_config": keyless}
    )


def _only_model(settings: JudgeSettings) -> str:
    endpoint = Endpoint(addresses(settings, OPENAI)[0], settings.timeout)
    with closing(endpoint), malformed_replies(endpoint.address):
        return choose_model(None, insist(lambda: listed_models(endpoint)))


@contextmanager
def _blamed() -> Iterator[None]:
    """A server's errors are worded for the judge, and would send the user to the wrong flags."""
    try:
        yield
    except TypevetError as error:
        message = str(error)
        for judges, own in _OWN_ADVICE.items():
            message = message.replace(judges, own)
        error.args = (f"The reflector failed: {message}",)
        raise
