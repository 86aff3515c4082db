"""From an HTTP request to the case that the judge is asked."""

import asyncio
from collections.abc import Mapping, Sequence

from pydantic import ValidationError
from python_multipart.exceptions import FormParserError
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from typevet.datasets.limits import MAX_IMAGES
from typevet.datasets.states import as_in_a_row
from typevet.prompts.classifier import CLASSIFIER_V1, briefing, canonical
from typevet.prompts.prompt import Case, Prompt
from typevet.questions.types import Question, Score, parse_question
from typevet.runtime.classifier.request import first_problem
from typevet.runtime.judge import Judge
from typevet.server.access import MULTIPART, media_type
from typevet.server.asgi import invalid, too_large
from typevet.server.images import (
    asset_image,
    check_images,
    data_url_image,
    images_ahead,
    with_image_names,
)
from typevet.server.schemas import JudgmentRequest

_BYTES_WORTH_A_THREAD = 16_384


async def read_case(request: Request, judge: Judge, limit: int) -> Case:
    document, parts = await request.body(), {}
    is_large = len(document) > _BYTES_WORTH_A_THREAD
    if media_type(request.headers) == MULTIPART:
        parts = await _parts(request, limit)
        if "request" not in parts:
            raise invalid("A multipart body needs its JSON in a part named `request`.")
        document = parts.pop("request")
    if is_large:
        return await asyncio.to_thread(_case, document, parts, judge, limit)
    return _case(document, parts, judge, limit)


async def _parts(request: Request, limit: int) -> dict[str, bytes]:
    most = MAX_IMAGES + 1
    parser = MultiPartParser(
        request.headers, request.stream(), max_files=most, max_fields=most, max_part_size=limit
    )
    parser.spool_max_size = limit  # a client's images stay off the disk
    try:
        form = await parser.parse()
    except (MultiPartException, FormParserError):
        raise invalid(f"The multipart body is malformed, or has over {most} parts.") from None
    try:
        return {
            name: part.encode() if isinstance(part, str) else await part.read()
            for name, part in form.items()
        }
    finally:
        await form.close()


def _case(document: bytes, parts: Mapping[str, bytes], judge: Judge, limit: int) -> Case:
    try:
        request = JudgmentRequest.model_validate_json(document.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        raise invalid(first_problem(error)) from None
    if request.questions is None and not judge.config.questions:
        raise invalid("This server's config has no questions, so the request must bring its own.")
    state, questions, assets = request.state, request.questions, request.assets or {}
    shown: list[str] = []
    if assets:
        if state is None:
            raise invalid("assets go with a state. In messages, use image_url parts.")
        shown, state = images_ahead(state, assets)
        state = with_image_names(state, shown)
        questions = questions and {name: _named(name, q, shown) for name, q in questions.items()}
    if questions:
        questions = {name: _as_configured(name, q, judge) for name, q in questions.items()}
    images = {placeholder: asset_image(asset, parts) for placeholder, asset in assets.items()}
    media = [images[placeholder] for placeholder in shown]
    case = judge.case("" if state is None else as_in_a_row(state), media, questions)
    case.messages = tuple(turn.as_message(data_url_image) for turn in request.messages or ())
    if questions:
        case.text_parts = {
            name: judge.text_parts.get(name, judge.text_parts[question.type])
            for name, question in questions.items()
        }
    _check_size(case, judge, limit)
    return case


def _named(name: str, question: Question, placeholders: Sequence[str]) -> Question:
    wording = with_image_names(question.model_dump(exclude={"type"}), placeholders)
    return parse_question(wording | {"type": question.type}, name)


def _as_configured(name: str, question: Question, judge: Judge) -> Question:
    """System One has no field for an evolved Score's first names, so the config supplies them."""
    own = judge.config.questions.get(name)
    if isinstance(own, Score) and own.model_dump() | {"names": None} == question.model_dump():
        return own
    return question


def _check_size(case: Case, judge: Judge, limit: int) -> None:
    """Each question gets its own copy of the text, so a small body can ask for a lot."""
    conversation = Prompt(case.messages, ())
    check_images(case.media + conversation.media, limit)
    shared = len(canonical(case.state)) + len(conversation.text)
    if judge.format_name == CLASSIFIER_V1.name:
        shared += len(briefing(case.questions))
    if shared * len(case.questions) > limit:
        raise too_large(f"The text, counted once for each question, is over {limit:,} characters.")
