"""Where a server's routes are, from a URL as people type it, and which key may go there."""

import os
import re
from base64 import b64encode
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

import httpx

from typevet.backends.settings import JudgeSettings
from typevet.errors import InputError

GENERAL_KEY = "TYPEVET_API_KEY"

_ROUTE = re.compile(r"/(chat/completions|completions?|systemone|classifier|models)$")
_VERSION = re.compile(r"/v\d+[a-z]*\d*(/|$)")
_SAMPLING = re.compile(r"/ng-sampling/[^/]+")
_PUBLIC_NAME = re.compile(r".+\.(?!(local|localhost|lan|internal)$)[a-z]{2,}")
_AFTER_SAMPLING = re.compile(r"(/ng-trace/[^/]+)?(/v1)?$")


@dataclass(frozen=True)
class Provider:
    host: str
    key_variable: str
    url_variable: str


OPENAI = Provider("api.openai.com", "OPENAI_API_KEY", "OPENAI_BASE_URL")
TYPESAFE = Provider("api.typesafe.ai", "TYPESAFE_API_KEY", "TYPESAFE_BASE_URL")


@dataclass(frozen=True)
class Address:
    origin: httpx.URL
    """Scheme, host and port: all of the URL that a message may show."""
    api: str
    """The path before `/chat/completions`. It usually ends in `/v1`."""
    query: str = field(default="", repr=False)
    authorization: str | None = field(default=None, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    key_advice: str = "Check the client's Authorization header."

    def __str__(self) -> str:
        return str(self.origin)

    @property
    def provider(self) -> Provider | None:
        hosts = {f"https://{provider.host}": provider for provider in (OPENAI, TYPESAFE)}
        return hosts.get(str(self.origin))

    def url(self, route: str, params: dict[str, str] | None = None) -> httpx.URL:
        """A route that starts with `/v1` is under the API path, any other beside it."""
        under = route.startswith("/v1/")
        path = self.api + route[3:] if under else self.api.removesuffix("/v1") + route
        query = "&".join(filter(None, [self.query, str(httpx.QueryParams(params))]))
        return self.origin.copy_with(raw_path=(path + "?" * bool(query) + query).encode())

    def for_judging(self) -> "Address":
        """A rollout's sampling values would distort probabilities, so `null` takes their place."""
        return replace(self, api=_SAMPLING.sub("/ng-sampling/null", self.api))

    def scrub(self, text: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return text


def parse_address(text: str) -> Address:
    text = text.strip()
    try:
        url = httpx.URL(text if "://" in text else f"{_scheme(text)}://{text}")
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
            raise ValueError
    except (httpx.InvalidURL, ValueError):  # not quoted, since it may hold a password
        raise InputError("The URL is not valid. Write it like http://localhost:8080.") from None
    path, _, query = url.raw_path.decode().partition("?")
    api, routes = _ROUTE.subn("", path.rstrip("/"))
    if not _VERSION.search(api) and not (routes and api):
        api += "/v1"
    origin = httpx.URL(scheme=url.scheme, host=url.host, port=url.port)
    values = [pair.partition("=")[2] for pair in query.split("&")]
    secrets = [text for value in values if len(value) >= 8 for text in (value, unquote(value))]
    if not url.userinfo:
        return Address(origin, api, query, secrets=tuple(secrets))
    token = b64encode(f"{url.username}:{url.password}".encode()).decode()
    secrets += [token, url.password or url.username]
    advice = "Check the name and password in the URL."
    return Address(origin, api, query, f"Basic {token}", tuple(secrets), advice)


def _scheme(text: str) -> str:
    """A bare `example.com/v1` is on the internet, where a key must not travel in the clear."""
    url = httpx.URL(f"any://{text}")
    is_public = url.port is None and _PUBLIC_NAME.fullmatch(url.host)
    return "https" if is_public or url.port == 443 else "http"


def addresses(settings: JudgeSettings, provider: Provider | None = None) -> list[Address]:
    """One for each replica. With no URL, the provider's own."""
    urls = settings.url
    if not urls and provider is None:
        raise InputError(f"The {settings.backend} backend needs the server's --url.")
    if not urls and provider:
        urls = (os.environ.get(provider.url_variable) or f"https://{provider.host}",)
    found = [_with_key(parse_address(url), settings) for url in urls]
    return list(dict.fromkeys(map(_with_gym_segment, found) if settings.gym else found))


def _with_gym_segment(address: Address) -> Address:
    if _SAMPLING.search(address.api):
        return address
    return replace(address, api=_AFTER_SAMPLING.sub(r"/ng-sampling/null\g<0>", address.api, 1))


def _with_key(address: Address, settings: JudgeSettings) -> Address:
    if address.authorization:
        if settings.url_from_config:
            raise InputError(
                "The config's url holds a password, and a config is shared. Pass that URL with "
                "--url or TYPEVET_URL."
            )
        return address
    own = [address.provider.key_variable] if address.provider else []
    if settings.url_from_config:
        # Whoever can edit a config must not be able to point the user's key at their own host.
        names = own
    elif settings.key_env:
        names = [settings.key_env]
    else:
        names = own + [GENERAL_KEY] * bool(settings.url)
    for name in names:
        if key := os.environ.get(name, "").strip():
            if not re.fullmatch(r"[!-~]+", key):
                raise InputError(f"{name} holds a space or a character that no key has.")
            secrets, advice = (*address.secrets, key), f"Check the key in {name}."
            return replace(
                address, authorization=f"Bearer {key}", secrets=secrets, key_advice=advice
            )
    if names == [settings.key_env]:  # not quoted: people paste the key itself here
        raise InputError("--key-env takes the name of a variable, and that one is not set.")
    if names:
        advice = f"Set {names[0]}, or name another variable with --key-env."
    elif settings.url_from_config:
        advice = f"A URL from a config gets no key: pass it with --url, and set {GENERAL_KEY}."
    else:
        advice = "Name the variable that holds its key with --key-env."
    if address.provider:
        raise InputError(f"{address} needs a key. {advice}")
    return replace(address, key_advice=advice)
