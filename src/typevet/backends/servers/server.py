"""What each kind of server provides."""

import io
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from typevet.backends.ports import Outcome, Scored
from typevet.backends.servers.address import Provider
from typevet.backends.servers.endpoint import Endpoint
from typevet.backends.servers.faults import malformed_replies
from typevet.backends.servers.served import Served
from typevet.errors import BackendError, RowError
from typevet.prompts.prompt import Prompt
from typevet.questions.media import ImageInput


class Server[Request](ABC):
    """One server of one kind. Making one costs no call. The caller retries a method that fails."""

    provider: ClassVar[Provider | None] = None
    probe_advice = ""
    concurrency = 16

    def __init__(self, endpoint: Endpoint, model: str | None) -> None:
        self.endpoint = endpoint
        self.model = model or ""
        """The name that requests carry. `describe` finds it when it was not given."""
        self.answers_as: str | None = None

    @abstractmethod
    def describe(self) -> Served: ...

    @abstractmethod
    def sees_images(self) -> bool: ...

    def prepare(self, requests: Sequence[Request]) -> None:  # noqa: B027
        """Refuse what this server cannot score, before any row is paid for."""

    @abstractmethod
    def score(self, request: Request) -> Scored:
        """May raise `RowError`."""

    def as_read(self, prompt: Prompt) -> str:
        return prompt.text

    def outcome(self, request: Request) -> Outcome:
        try:
            with malformed_replies(self.endpoint.address):
                return self.score(request)
        except RowError as error:
            return error.with_traceback(None)

    def _note_model(self, reply: dict[str, Any]) -> None:
        """Stop as soon as a reply comes from another model than the earlier ones."""
        name = reply.get("model")
        if name and self.answers_as not in (None, name):
            raise another_model(self)
        self.answers_as = name or self.answers_as


def another_model(server: Server[Any]) -> BackendError:
    return BackendError(
        f"{server.endpoint.address} serves another model than this judge was opened on. "
        "Every --url must serve one and the same model throughout a run."
    )


def describe(server: Server[Any]) -> Served:
    try:
        with malformed_replies(server.endpoint.address):
            return server.describe()
    except RowError as error:
        raise BackendError(str(error)) from None


def sample_image() -> ImageInput:
    """A small grey square, to find out whether a model reads images."""
    from PIL import Image

    content = io.BytesIO()
    Image.new("RGB", (64, 64), "grey").save(content, "PNG")
    return ImageInput(content.getvalue())
