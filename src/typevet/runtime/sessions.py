"""Judgment ports on one server, over an HTTP client that the caller may own."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import httpx

from typevet.backends.fingerprints import as_text
from typevet.backends.ports import CandidateScoringPort, Outcome, ScoringBackend
from typevet.backends.retries import insist
from typevet.backends.servers import vllm
from typevet.backends.servers.address import Address, parse_address
from typevet.backends.servers.endpoint import Endpoint
from typevet.backends.servers.faults import MissingRoute, malformed_replies
from typevet.backends.servers.llama_cpp import LlamaServer
from typevet.backends.servers.served import without_path
from typevet.backends.servers.server import Server, describe
from typevet.errors import InputError, JudgmentValidationError, RowError
from typevet.prompts.framing import ServedTemplateClass, classify_served_template
from typevet.prompts.prompt import Prompt
from typevet.prompts.text_parts import TextParts
from typevet.runtime.judgment import JudgmentPort, checked_model
from typevet.runtime.scoring import ScoringJudgmentAdapter, Tokenize

DEFAULT_N_VOCAB = 262_144

type PortWrapper = Callable[[CandidateScoringPort], CandidateScoringPort]


@dataclass(frozen=True)
class GemmaVisionSettings:
    base_url: str = "http://127.0.0.1:8080"
    multimodal_model: str | None = None
    """Unset means the server's only model."""
    timeout: float = 300.0


@dataclass(frozen=True)
class MediaCapability:
    vision: bool
    marker: str
    """What this server process takes for an image's place."""


@dataclass(frozen=True)
class VllmJudgmentSession:
    port: JudgmentPort
    client: httpx.Client
    model: str


@dataclass(frozen=True)
class GemmaNativeVisionSession:
    port: JudgmentPort
    client: httpx.Client
    model: str
    served: ServedTemplateClass
    capability: MediaCapability


class _OneServer(ScoringBackend):
    """Makes no call until it is asked something. A wrapper gets one call at a time."""

    def __init__(self, server: Server[Prompt], backend: str, wrapper: PortWrapper | None) -> None:
        self._server = server
        self._port = wrapper(_OneServer(server, backend, None)) if wrapper else None
        self.model = server.model
        self.identity = {"backend": backend, "model": without_path(server.model)}
        self.concurrency = 1 if wrapper else server.concurrency
        self.probe_advice = server.probe_advice

    @cached_property
    def sees_images(self) -> bool:  # type: ignore[override]
        return _ask(self._server.endpoint, self._server.sees_images)

    @cached_property
    def fingerprint(self) -> str:  # type: ignore[override]
        return as_text(insist(lambda: describe(self._server)).fingerprint)

    def prepare(self, requests: Sequence[Prompt]) -> None:
        _ask(self._server.endpoint, lambda: self._server.prepare(requests))

    def score(self, requests: Sequence[Prompt], model: str, /) -> Sequence[Outcome]:
        if self._port is not None:
            return self._port.score(requests, model)
        return [self._server.outcome(request) for request in requests]


def _ask[Result](endpoint: Endpoint, call: Callable[[], Result]) -> Result:
    return insist(malformed_replies(endpoint.address)(call))


def _root(client: httpx.Client, base_url: str | None) -> Address:
    if not (url := base_url or str(client.base_url)):
        raise InputError("The server is unknown. Give base_url, or a client that has one.")
    return parse_address(url).for_judging()


def vllm_tokenize(
    client: httpx.Client, model: str, *, base_url: str | None = None
) -> Callable[[str], tuple[int, ...]]:
    endpoint = Endpoint(_root(client, base_url), client=client)
    return lambda text: _ask(endpoint, lambda: vllm.tokenize(endpoint, model, text))


@contextmanager
def open_vllm_judgment(
    *,
    client: httpx.Client,
    model: str,
    base_url: str | None = None,
    tokenize_content: Tokenize | None = None,
    scoring_port_wrapper: PortWrapper | None = None,
    text_parts: TextParts | None = None,
) -> Iterator[VllmJudgmentSession]:
    """Makes no call before the first judgment, and leaves `client` open."""
    endpoint = Endpoint(_root(client, base_url), client=client)
    server = vllm.VllmServer(endpoint, checked_model(model or "", None))
    port = ScoringJudgmentAdapter(
        _OneServer(server, "vllm", scoring_port_wrapper),
        tokenize_content=tokenize_content,
        pinned_model=model,
        text_parts=text_parts,
    )
    yield VllmJudgmentSession(port, client, model)


@contextmanager
def open_gemma_native_vision_judgment(
    *,
    settings: GemmaVisionSettings,
    model: str | None = None,
    require_gemma4: bool = True,
    n_vocab: int = DEFAULT_N_VOCAB,
    http_client: httpx.Client | None = None,
    tokenize_content: Tokenize | None = None,
    scoring_port_wrapper: PortWrapper | None = None,
    text_parts: TextParts | None = None,
) -> Iterator[GemmaNativeVisionSession]:
    """A Gemma vision model on llama-server. `n_vocab` caps the tokens that one reply lists."""
    if n_vocab < 1:
        raise InputError("n_vocab must be at least 1.")
    borrowed = nullcontext(http_client) if http_client else None
    with borrowed or closing(httpx.Client(timeout=settings.timeout)) as client:
        endpoint = Endpoint(_root(client, settings.base_url), client=client)
        server = LlamaServer(endpoint, checked_model(model, None) or settings.multimodal_model)
        server.most_tokens = n_vocab
        served = _gemma_template(server, require_gemma4)
        port = ScoringJudgmentAdapter(
            _OneServer(server, "llama-cpp", scoring_port_wrapper),
            tokenize_content=tokenize_content,
            served_template=served,
            pinned_model=server.model,
            text_parts=text_parts,
        )
        capability = MediaCapability(server.sees_images(), server.marker)
        yield GemmaNativeVisionSession(port, client, server.model, served, capability)


def probe_gemma_native_vision_support(
    *,
    settings: GemmaVisionSettings,
    model: str | None = None,
    require_gemma4: bool = True,
    http_client: httpx.Client | None = None,
) -> dict[str, Any]:
    """Raises as `open_gemma_native_vision_judgment` does."""
    with open_gemma_native_vision_judgment(
        settings=settings, model=model, require_gemma4=require_gemma4, http_client=http_client
    ) as session:
        vision = session.capability.vision
        return {"ok": True, "model": session.model, "served": session.served, "vision": vision}


def _gemma_template(server: LlamaServer, require_gemma4: bool) -> ServedTemplateClass:
    asked = server.model
    try:
        _ask(server.endpoint, server.read_props)
        served = classify_served_template(_ask(server.endpoint, lambda: server.text.sample))
    except (MissingRoute, RowError) as error:
        raise JudgmentValidationError(str(error)) from None
    server.model = asked or server.model  # the name that the caller will judge with
    if not server.sees_images():
        raise JudgmentValidationError(
            f"{without_path(server.model)} reads text only. Start llama-server with its --mmproj."
        )
    if not served.sees_images or (require_gemma4 and "GEMMA4" not in served.name):
        wanted = "Gemma 4" if require_gemma4 else "Gemma 3 or Gemma 4"
        raise JudgmentValidationError(f"The served template is {served}, and not {wanted}.")
    return served
