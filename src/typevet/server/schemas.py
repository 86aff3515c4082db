"""The bodies that the server takes and gives, from which its OpenAPI document is made."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from typevet.datasets.limits import MAX_IMAGES
from typevet.questions.types import Content
from typevet.runtime.classifier.request import Questions, RequestBase, Strict

type Placeholder = Annotated[str, Field(pattern=r"\S", max_length=256)]


class Asset(Strict):
    """An image: in base64, or in the named part of a multipart request."""

    type: Literal["image"] | None = None
    format: str | None = Field(None, description="Not needed: the bytes tell.")
    data_base64: str | None = None
    part: str | None = None


class JudgmentRequest(RequestBase):
    """Exactly one of `state` and `messages`."""

    model: str | None = Field(None, description="Not needed: a server has one model.")
    questions: Questions | None = Field(
        None, description="Leave it out to get the config's questions, as they were tuned."
    )
    assets: Annotated[dict[Placeholder, Asset], Field(max_length=MAX_IMAGES)] | None = Field(
        None, description="Images, by the placeholder that stands for each in the text."
    )


class _Answer(BaseModel):
    off_option_mass: float | None = Field(None, description="Probability on no option.")
    bounded: list[str] | None = Field(None, description="Labels with only an upper bound.")
    wording: str | None = Field(None, description="Digest of this question's wording.")
    calibrated: bool
    abstained: bool | None = None


class NoulReply(_Answer):
    type: Literal["noul"]
    noul: float = Field(description="P(yes).")
    threshold: float
    value: bool = Field(description="Whether `noul` reaches `threshold`.")


class ChoiceReply(_Answer):
    type: Literal["choice"]
    choice: str
    confidence: float
    probabilities: dict[str, float]


class ScoreReply(_Answer):
    type: Literal["score"]
    score: float = Field(description="The expected zero-based level.")
    confidence: float
    legend: dict[str, Content]
    probabilities: dict[str, float]


class TokenUsage(BaseModel):
    input_tokens: int = Field(description="Read for this request. Cached answers count none.")
    output_tokens: int


class JudgmentReply(BaseModel):
    model: str
    answers: dict[str, Annotated[NoulReply | ChoiceReply | ScoreReply, Field(discriminator="type")]]
    usage: TokenUsage
    digests: dict[str, str] = Field(description="As in a receipt of the same judge and config.")


class ServedModel(BaseModel):
    name: str
    description: str
    release_date: str = Field(description="The day on which the server started.")
    judge: str = Field(description="Digest of the judge and its text parts.")


class ModelList(BaseModel):
    models: list[ServedModel]


class Health(BaseModel):
    status: Literal["ok"]


class Problem(BaseModel):
    error_type: str
    message: str


class ErrorReply(BaseModel):
    detail: Problem | str
