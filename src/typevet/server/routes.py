"""The judgment routes, the model list, the health check and their OpenAPI document."""

import asyncio
from datetime import date
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from pydantic.json_schema import models_json_schema

from typevet.digests import digest_json
from typevet.errors import TypevetError
from typevet.runtime.judge import Judge
from typevet.server.asgi import Refusal, unless_abandoned
from typevet.server.batching import Batcher
from typevet.server.cases import read_case
from typevet.server.replies import (
    Confidence,
    Replies,
    distance_from_uniform,
    refusal_for,
    top_probability,
)
from typevet.server.schemas import (
    ErrorReply,
    Health,
    JudgmentReply,
    JudgmentRequest,
    ModelList,
    ServedModel,
)
from typevet.server.settings import ServeSettings

_SCHEMAS = "#/components/schemas/{model}"
_REFUSALS = {
    400: "The text is too long for the model, or the compression is broken.",
    401: "The key is missing or wrong.",
    403: "A keyless server was called from another machine or a web page.",
    408: "The body came too slowly.",
    413: "The request is over the size limit.",
    415: "The content type or encoding is not supported.",
    422: "The request is invalid, or the model gave no usable answer to it.",
    429: "The queue is full.",
    502: "The model failed.",
}


def add_routes(app: FastAPI, judge: Judge, batcher: Batcher, settings: ServeSettings) -> None:
    replies, models = Replies(judge), ModelList(models=[_served_model(judge)])

    async def answer(request: Request, confidence: Confidence) -> JSONResponse:
        try:
            case = await read_case(request, judge, settings.max_body_bytes)
            response = await unless_abandoned(request, asyncio.wrap_future(batcher.submit(case)))
            return JSONResponse(replies.write(case, response, confidence))
        except Refusal as refusal:
            return refusal.response()
        except TypevetError as error:
            return refusal_for(error).response()

    body = {"schema": {"$ref": _SCHEMAS.format(model=JudgmentRequest.__name__)}}
    judgment: dict[str, Any] = {
        "response_model": JudgmentReply,
        "responses": _refusals(*_REFUSALS),
        "openapi_extra": {"requestBody": {"required": True, "content": {"application/json": body}}},
    }

    @app.post("/v1/systemone", **judgment)
    async def system_one(request: Request) -> JSONResponse:
        """Judge a state. `confidence` is TypeSafe's: 0 for a guess, 1 for certainty."""
        return await answer(request, distance_from_uniform)

    @app.post("/v1/classifier", **judgment)
    async def classifier(request: Request) -> JSONResponse:
        """Judge a state or a conversation. `confidence` is the highest probability."""
        return await answer(request, top_probability)

    @app.get("/v1/models", responses=_refusals(401, 403))
    async def list_models() -> ModelList:
        return models

    @app.get("/health", responses=_refusals(403), openapi_extra={"security": []})
    async def health() -> Health:
        """The server answers only once its model has judged a first state."""
        return Health(status="ok")

    _complete_openapi(app, settings)


def _served_model(judge: Judge) -> ServedModel:
    parts = {name: parts.chosen() for name, parts in judge.text_parts.items() if parts.chosen()}
    return ServedModel(
        name=judge.identity["model"],
        description=f"{judge.identity['backend']} backend, {judge.format_name}, "
        f"typevet {version('typevet')}",
        release_date=date.today().isoformat(),
        judge=digest_json([judge.digest, parts]) if parts else judge.digest,
    )


def _refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": ErrorReply, "description": _REFUSALS[status]} for status in statuses}


def _complete_openapi(app: FastAPI, settings: ServeSettings) -> None:
    """FastAPI cannot see a body that its routes parse themselves, nor the gateway's key."""
    document = app.openapi()
    _, request = models_json_schema([(JudgmentRequest, "validation")], ref_template=_SCHEMAS)
    document["components"]["schemas"] |= request["$defs"]
    if settings.key:
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}]
