"""A System One server, which writes its own prompts and answers all of a row's questions."""

import re
from dataclasses import dataclass
from functools import cached_property
from math import fsum
from typing import Any

from typevet.backends.ports import Scored
from typevet.backends.servers.address import TYPESAFE
from typevet.backends.servers.replicas import ServerBackend
from typevet.backends.servers.served import DATED_SNAPSHOT, Served, without_path
from typevet.backends.servers.server import Server, sample_image
from typevet.backends.settings import JudgeSettings
from typevet.errors import RowError
from typevet.prompts.prompt import Case, Prompt
from typevet.questions.media import ImageInput
from typevet.questions.types import Choice, Noul, Question

_ROUTE = "/v1/systemone"
_DEFAULT_MODEL = "jev-latest"
_ROUNDING_PER_LABEL = 0.005  # the hosted service reports two decimals
_LOST_IN_ROUNDING = 0.05
_RELEASE = re.compile(r"\d+\.\d+\.\d+$")
_IMAGE_FORMATS = {"image/png": "png", "image/jpeg": "jpeg"}
_SAMPLE = Case(
    "It was in the drawer all along.",
    {
        "found": Noul(instructions="Is the speaker relieved?"),
        "thing": Choice(
            instructions="What was it?",
            criteria=dict.fromkeys(["key", "spoon", "letter", "ring", "phone"]),
        ),
    },
)


@dataclass
class SystemOneRequest:
    """Its outcome holds each question's probabilities in turn, as they came and not as logs.

    A round trip through a logarithm would move 0.3 into another calibration bin.
    """

    case: Case

    @cached_property
    def fields(self) -> dict[str, Any]:
        case, state = self.case, self.case.state
        marks = [_mark(image) for image in case.media]
        if case.messages:
            state = [
                {
                    "role": turn.role,
                    "content": "".join(
                        part if isinstance(part, str) else _mark(part) for part in turn.parts
                    ),
                }
                for turn in case.messages
            ]
        if marks:
            state = "\n".join([*marks, state]) if isinstance(state, str) else [*marks, state]
        questions = {name: _wire(question) for name, question in case.questions.items()}
        return {"state": state, "questions": questions}

    def cache_key(self) -> object:
        return self.fields

    @property
    def images(self) -> tuple[ImageInput, ...]:
        return self.case.media + Prompt(self.case.messages, ()).media

    def assets(self) -> dict[str, Any]:
        images = self.images
        if any(image.mime_type not in _IMAGE_FORMATS for image in images):
            raise RowError("rejected", "A System One server takes PNG and JPEG images only.")
        return {
            _mark(image): {
                "type": "image",
                "format": _IMAGE_FORMATS[image.mime_type],
                "data_base64": image.base64(),
            }
            for image in images
        }


def _mark(image: ImageInput) -> str:
    return f"image-{image.sha256[:32]}"


def _wire(question: Question) -> dict[str, Any]:
    criteria = {"criteria": question.criteria} if question.criteria else {}
    return {"type": question.type, "instructions": question.instructions, **criteria}


def _distribution(question: Question, answer: dict[str, Any]) -> list[float]:
    if isinstance(question, Noul):
        shares = [1 - answer["noul"], answer["noul"]]
    else:
        shares = [answer["probabilities"][label] for label in question.labels]
    total = fsum(shares) if all(0 <= share <= 1 for share in shares) else 0
    if not total or abs(total - 1) > _ROUNDING_PER_LABEL * len(shares) + 1e-9:
        raise RowError("bad_probability", "The server's numbers are not probabilities.")
    return [share if abs(total - 1) < 1e-12 else share / total for share in shares]


class SystemOneServer(Server[SystemOneRequest]):
    provider = TYPESAFE
    concurrency = 64
    probe_advice = "Check that --url is a System One server."

    def describe(self) -> Served:
        hosted = self.endpoint.address.provider is not None
        listing = {} if hosted else self.endpoint.get_if_there("/v1/models")
        entries = listing.get("models") or listing.get("data") or ()
        listed = {entry.get("name") or entry["id"]: entry for entry in entries}
        if not self.model:
            self.model = (
                _DEFAULT_MODEL if _DEFAULT_MODEL in listed else next(iter(listed), _DEFAULT_MODEL)
            )
        shares = self.score(SystemOneRequest(_SAMPLE)).logprobs
        name = self.answers_as or self.model
        identity = {"backend": "systemone", "model": without_path(name)}
        if judge := listed.get(name, {}).get("judge"):  # `typevet serve` names what it runs
            identity["source"] = judge
        if hosted and (_RELEASE.search(name) or DATED_SNAPSHOT.search(name)):
            return Served(identity)
        # At two decimals, the least jitter can double a small share.
        floor = _LOST_IN_ROUNDING if round(shares[1], 2) == shares[1] else 0
        return Served(identity, {str(at): max(share, floor) for at, share in enumerate(shares)})

    def sees_images(self) -> bool:
        """Some servers ignore `assets`, which the token count gives away."""
        request = SystemOneRequest(Case(_SAMPLE.state, _SAMPLE.questions, (sample_image(),)))
        try:
            seen = self._ask(request, request.assets()).input_tokens
        except RowError:
            return False
        return not seen or seen != self._ask(request, {}).input_tokens

    def score(self, request: SystemOneRequest) -> Scored:
        return self._ask(request, request.assets())

    def _ask(self, request: SystemOneRequest, assets: dict[str, Any]) -> Scored:
        body = {"model": self.model, **request.fields, **({"assets": assets} if assets else {})}
        reply = self.endpoint.post(_ROUTE, body)
        shares = [
            float(share)
            for name, question in request.case.questions.items()
            for share in _distribution(question, reply["answers"][name])
        ]
        self._note_model(reply)
        return Scored(tuple(shares), (), int((reply.get("usage") or {}).get("input_tokens") or 0))


def open_backend(settings: JudgeSettings) -> ServerBackend[SystemOneRequest]:
    return ServerBackend(SystemOneServer, settings)
