"""Which kind of server answers at a URL."""

import itertools
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from typevet.backends.ports import Backend
from typevet.backends.retries import insist
from typevet.backends.servers import llama_cpp, openai, systemone, vllm
from typevet.backends.servers.address import TYPESAFE, addresses
from typevet.backends.servers.endpoint import Endpoint
from typevet.backends.servers.faults import MissingRoute, malformed_replies
from typevet.backends.settings import JudgeSettings

type _Opener = Callable[[JudgeSettings], Backend[Any]]

_BY_OWNER = {"llamacpp": llama_cpp.open_backend, "vllm": vllm.open_backend}


def open_backend(settings: JudgeSettings) -> Backend[Any]:
    """Tries the likeliest kind first: a gateway may list a model without its server's routes."""
    places = [address.for_judging() for address in addresses(settings)]
    turns = itertools.cycle(places)
    first, *others = insist(lambda: _kinds(Endpoint(next(turns), settings.timeout), settings.model))
    try:
        return first(settings)
    except MissingRoute:
        for kind in others:
            with suppress(MissingRoute):
                return kind(settings)
        raise


def _kinds(endpoint: Endpoint, model: str | None) -> list[_Opener]:
    if provider := endpoint.address.provider:
        return [systemone.open_backend if provider is TYPESAFE else openai.open_backend]
    with closing(endpoint), malformed_replies(endpoint.address):
        listing = endpoint.get_if_there("/v1/models")
        if any("release_date" in entry for entry in listing.get("models") or ()):
            return [systemone.open_backend]
        owners = {entry.get("owned_by") for entry in listing.get("data") or ()}
        if not owners and not model:
            return [llama_cpp.open_backend, systemone.open_backend]
        native = [kind for owner, kind in _BY_OWNER.items() if owners == {owner}]
        return [*native, openai.open_backend, systemone.open_backend]
