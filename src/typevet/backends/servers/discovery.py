"""Which kind of server answers at a URL."""

import itertools
from contextlib import closing, suppress
from types import ModuleType
from typing import Any

from typevet.backends.ports import Backend
from typevet.backends.retries import insist
from typevet.backends.servers import llama_cpp, openai, systemone, vllm
from typevet.backends.servers.address import TYPESAFE, addresses
from typevet.backends.servers.endpoint import Endpoint
from typevet.backends.servers.faults import MissingRoute, malformed_replies
from typevet.backends.settings import JudgeSettings

_BY_OWNER = {"llamacpp": llama_cpp, "vllm": vllm}


def open_backend(settings: JudgeSettings) -> Backend[Any]:
    """Tries the likeliest kind first: a gateway may list a model without its server's routes."""
    places = [address.for_judging() for address in addresses(settings)]
    turns = itertools.cycle(places)
    first, *others = insist(lambda: _kinds(Endpoint(next(turns), settings.timeout), settings.model))
    try:
        backend: Backend[Any] = first.open_backend(settings)
    except MissingRoute:
        for kind in others:
            with suppress(MissingRoute):
                backend = kind.open_backend(settings)
                return backend
        raise
    return backend


def _kinds(endpoint: Endpoint, model: str | None) -> list[ModuleType]:
    if provider := endpoint.address.provider:
        return [systemone if provider is TYPESAFE else openai]
    with closing(endpoint), malformed_replies(endpoint.address):
        listing = endpoint.get_if_there("/v1/models")
        if any("release_date" in entry for entry in listing.get("models") or ()):
            return [systemone]
        owners = {entry.get("owned_by") for entry in listing.get("data") or ()}
        if not owners and not model:
            return [llama_cpp, systemone]
        return [
            *(kind for owner, kind in _BY_OWNER.items() if owners == {owner}),
            openai,
            systemone,
        ]
