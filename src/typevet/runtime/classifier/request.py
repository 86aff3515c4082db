"""A request of the classifier contract: a state or a conversation, and strict questions."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError, model_validator

from typevet.errors import JudgmentValidationError
from typevet.prompts.classifier import canonical
from typevet.prompts.prompt import Message
from typevet.questions.media import ImageInput
from typevet.questions.types import Content, Question

MAX_QUESTIONS = 256

type Name = Annotated[str, Field(pattern=r"\S")]
type Questions = Annotated[dict[Name, Question], Field(min_length=1, max_length=MAX_QUESTIONS)]


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class TextPart(Strict):
    type: Literal["text"]
    text: str


class ImageUrl(Strict):
    url: str
    detail: str | None = None


class ImagePart(Strict):
    type: Literal["image_url"]
    image_url: ImageUrl


class ChatMessage(Strict):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[Annotated[TextPart | ImagePart, Field(discriminator="type")]]

    @model_validator(mode="after")
    def _only_users_show_images(self) -> Self:
        parts = [] if isinstance(self.content, str) else self.content
        if self.role != "user" and any(isinstance(part, ImagePart) for part in parts):
            raise ValueError("only a user turn may hold an image")
        return self

    def as_message(self, read_image: Callable[[str], ImageInput]) -> Message:
        role = "system" if self.role == "developer" else self.role
        if isinstance(self.content, str):
            return Message(role, (self.content,))
        parts = [
            part.text if isinstance(part, TextPart) else read_image(part.image_url.url)
            for part in self.content
        ]
        return Message(role, tuple(parts))


class ClassifierOptions(Strict):
    raw_logits: StrictBool = False


class RequestBase(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore", defer_build=True)

    state: Content | None = None
    messages: Annotated[list[ChatMessage], Field(min_length=1)] | None = None
    options: ClassifierOptions = Field(default_factory=ClassifierOptions)

    @model_validator(mode="after")
    def _has_one_context_of_json(self) -> Self:
        if (self.state is None) == (self.messages is None):
            raise ValueError("give exactly one of state and messages")
        try:
            canonical(self.model_dump(warnings=False)).encode()
        except (TypeError, ValueError, RecursionError):
            raise ValueError("a value is not finite, not JSON or not valid Unicode") from None
        return self


class ClassifierRequest(RequestBase):
    """A stray key is dropped at the top, and refused in a question, a message or options."""

    model: Name
    questions: Questions


def parse_request(request: ClassifierRequest | Mapping[str, Any]) -> ClassifierRequest:
    try:
        return ClassifierRequest.model_validate(request)
    except ValidationError as error:
        raise JudgmentValidationError(first_problem(error)) from None


def first_problem(error: ValidationError) -> str:
    """Where the request is wrong and why, without quoting its text."""
    # Of a union's branches, the one that got furthest is the one that was meant.
    problems = error.errors(include_input=False, include_url=False)
    first = problems[0]["loc"][:1]
    problem = max((p for p in problems if p["loc"][:1] == first), key=lambda p: len(p["loc"]))
    place = ".".join(str(step) for step in problem["loc"] if "[" not in str(step)) or "request"
    reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] == "string_type" and place.endswith(".str"):
        place, reason = place.removesuffix(".str"), "Input should be text, an object or a list"
    return f"{place}: {reason}."
