"""llama.cpp's llama-server: exact probabilities of the controls, usually in one short reply."""

import logging
import sys
from collections.abc import Sequence
from math import log
from typing import Any

from typevet.backends.ports import Scored
from typevet.backends.servers.endpoint import Endpoint
from typevet.backends.servers.faults import MissingRoute
from typevet.backends.servers.llama_text import LlamaText
from typevet.backends.servers.replicas import ScoringServerBackend
from typevet.backends.servers.served import (
    FINGERPRINT_PROMPT,
    Served,
    choose_model,
    listed_models,
    weight_facts,
    without_path,
)
from typevet.backends.servers.server import Server
from typevet.backends.servers.top_logprobs import as_fingerprint, no_logprobs, reported
from typevet.backends.settings import JudgeSettings
from typevet.digests import digest_bytes
from typevet.errors import RowError, TransientError
from typevet.prompts.markers import MEDIA_MARKER
from typevet.prompts.prompt import Message, Prompt

_TOP_TOKENS = 40
_TOP_TOKENS_PER_CONTROL = 4
_CERTAIN = 100  # a bias that puts a token ahead of all unbiased ones
_SMALLEST_FLOAT32 = 1e-38
_REPLY_FIELDS = ("completion_probabilities", "model", "tokens_evaluated", "truncated")
_log = logging.getLogger(__name__)


class LlamaServer(Server[Prompt]):
    probe_advice = (
        "If the model's template ignores enable_thinking, start llama-server with --reasoning off "
        "or with a --chat-template-file that closes the thought."
    )

    def __init__(self, endpoint: Endpoint, model: str | None) -> None:
        super().__init__(endpoint, model)
        self.props: dict[str, Any] = {}
        self.text = LlamaText(self._post, "")
        self.most_tokens = sys.maxsize
        """A cap on the tokens that one reply lists."""

    @property
    def marker(self) -> str:
        return str(self.props.get("media_marker") or MEDIA_MARKER)

    def read_props(self) -> dict[str, Any]:
        """Finds the model, and returns its entry in the server's list."""
        props = self.endpoint.get("/props")
        if props.get("role") == "router":
            listed = listed_models(self.endpoint)
            aliases = {name: None for e in listed.values() for name in e.get("aliases", ())}
            loaded = {n: e for n, e in listed.items() if e["status"]["value"] == "loaded"}
            known = listed | aliases if self.model else loaded if len(loaded) == 1 else listed
            self.model = choose_model(self.model, known, strict=True)
            props = self.endpoint.get("/props", {"model": self.model})  # this loads it
            entry = listed_models(self.endpoint).get(self.model, {})
        elif "default_generation_settings" in props:
            entry = next(iter(listed_models(self.endpoint).values()), {})
            self._take_name(entry.get("id") or props.get("model_alias") or "default", entry)
        else:
            raise MissingRoute(f"{self.endpoint.address} is not a llama-server.")
        if props.get("chat_template") != self.props.get("chat_template"):
            self.text = LlamaText(self._post, props.get("bos_token", ""))
        self.props = props
        self.concurrency = int(props.get("total_slots") or 1)
        return entry

    def _take_name(self, served: str, entry: dict[str, Any]) -> None:
        asked = self.model.rpartition("/")[2].lower()
        if not any(asked in name.lower() for name in [served, *entry.get("aliases", ())]):
            _log.warning("The server has one model, %r, so that is the judge.", served)
        self.model = served

    def describe(self) -> Served:
        entry = self.read_props()
        identity = {
            "backend": "llama-cpp",
            "model": without_path(self.model),
            "file": self.props.get("model_path", "").replace("\\", "/").rpartition("/")[2],
            "template": digest_bytes(self.props.get("chat_template", "").encode()),
            **weight_facts(entry),
        }
        text = self.text.render([Message("user", (FINGERPRINT_PROMPT,))])
        plain = self.text.tokenize("a")[-1]
        token, _ = self._next_token(text, n_probs=20, cache_prompt=False, **_forcing(plain))
        return Served(identity, as_fingerprint(token["top_logprobs"]))

    def sees_images(self) -> bool:
        return bool(self.props.get("modalities", {}).get("vision"))

    def prepare(self, requests: Sequence[Prompt]) -> None:
        for prompt in requests:
            self.text.boundary(prompt)

    def as_read(self, prompt: Prompt) -> str:
        return self.text.whole(prompt)

    def score(self, request: Prompt) -> Scored:
        text, (_, ids) = self.text.whole(request), self.text.boundary(request)
        if not request.media:
            return self._read(text, ids)
        marker, images = self.marker, [image.base64() for image in request.media]
        prompt = {"prompt_string": text.replace(MEDIA_MARKER, marker), "multimodal_data": images}
        try:
            return self._read(prompt, ids)
        except (RowError, TransientError):
            self.read_props()  # the marker is new after each restart
            if self.marker == marker:
                raise
            raise TransientError(
                f"{self.endpoint.address} was restarted.", unreachable=True
            ) from None

    def _read(self, prompt: Any, ids: tuple[int, ...]) -> Scored:
        top = min(_TOP_TOKENS + _TOP_TOKENS_PER_CONTROL * len(ids), self.most_tokens)
        token, tokens = self._next_token(prompt, n_probs=top, **_forcing(ids[0]))
        raw = dict(reported((e["id"], e["logprob"]) for e in [token, *token["top_logprobs"]]))
        if all(control in raw for control in ids):
            return Scored(tuple(raw[control] for control in ids), (), tokens)
        # An equal bias keeps the controls' odds, and a control seen both ways gives the scale.
        token, _ = self._next_token(
            prompt,
            n_probs=len(ids),
            post_sampling_probs=True,
            samplers=["top_k"],
            top_k=len(ids),
            temperature=1,
            logit_bias=[[control, _CERTAIN] for control in ids],
        )
        shares = {entry["id"]: entry["prob"] for entry in token["top_probs"]}
        odds = {control: log(max(shares.get(control, 0), _SMALLEST_FLOAT32)) for control in ids}
        anchor = max(raw.keys() & ids, key=raw.__getitem__)
        scale = raw[anchor] - odds[anchor]
        return Scored(tuple(odds[control] + scale for control in ids), (), tokens)

    def _next_token(self, prompt: Any, **options: Any) -> tuple[dict[str, Any], int]:
        body = {"prompt": prompt, "n_predict": 1, "response_fields": _REPLY_FIELDS, **options}
        reply = self._post("/completion", body)
        self._note_model(reply)
        if reply.get("truncated"):
            raise RowError("too_long", "The prompt does not fit in the server's context.")
        tokens = int(reply["tokens_evaluated"])
        if not reply.get("completion_probabilities"):
            raise no_logprobs()
        return reply["completion_probabilities"][0], tokens

    def _post(self, route: str, body: dict[str, Any]) -> Any:
        return self.endpoint.post(route, {"model": self.model, **body})


def _forcing(token: int) -> dict[str, Any]:
    """The reply then has this token's raw value too, and never ends in half a character."""
    return {"logit_bias": [[token, _CERTAIN]], "temperature": 0, "samplers": ["top_k"], "top_k": 1}


def open_backend(settings: JudgeSettings) -> ScoringServerBackend:
    return ScoringServerBackend(LlamaServer, settings)
