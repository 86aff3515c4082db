"""A judge as an ASGI app."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from typevet.runtime.judge import Judge
from typevet.server.batching import Batcher
from typevet.server.gateway import Gateway
from typevet.server.relay import Relay, Upstream
from typevet.server.routes import add_routes
from typevet.server.sampling import (
    CallerSamplingMiddleware,
    ModelSamplingContextMiddleware,
    ModelSamplingMiddleware,
)
from typevet.server.settings import ServeSettings


def create_app(judge: Judge, **settings: Any) -> FastAPI:
    """Returns once the model is warm. `settings` are the fields of `ServeSettings`.

    The judge stays the caller's to close.
    """
    chosen = ServeSettings(**settings)
    upstream = Upstream(judge.settings) if chosen.relay else None
    batcher = Batcher(judge)
    batcher.probe()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        if upstream:
            await upstream.aclose()

    app = FastAPI(
        lifespan=lifespan,
        title="typevet",
        version=version("typevet"),
        docs_url=None,  # both pages load their scripts from another site
        redoc_url=None,
        redirect_slashes=False,  # a redirect would lose the sampling segment
    )
    add_routes(app, judge, batcher, chosen)
    # From the inside out: a request meets these in the reverse order.
    app.add_middleware(CallerSamplingMiddleware)
    app.add_middleware(Relay, upstream)
    passes_on = upstream is not None and upstream.is_gym
    sampling = ModelSamplingContextMiddleware if passes_on else ModelSamplingMiddleware
    app.add_middleware(sampling, required=chosen.require_sampling)
    app.add_middleware(Gateway, chosen)
    return app
