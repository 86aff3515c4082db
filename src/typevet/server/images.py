"""A request's images. They come as bytes in the request, never from a path or an address."""

import re
from base64 import b64decode
from collections.abc import Collection, Mapping
from typing import Any

from typevet.datasets.images import read_image
from typevet.datasets.problems import RowProblem
from typevet.questions.media import ImageInput
from typevet.questions.types import Content
from typevet.server.asgi import invalid
from typevet.server.schemas import Asset


def asset_image(asset: Asset, parts: Mapping[str, bytes]) -> ImageInput:
    if asset.part is None:
        return _from_base64(asset.data_base64 or "")
    if asset.part not in parts:
        raise invalid("An asset names a file part that the request does not have.")
    return _checked(parts[asset.part])


def data_url_image(url: str) -> ImageInput:
    header, _, data = url.partition(",")
    if not (header.startswith("data:") and header.endswith(";base64")):
        raise invalid("An image_url must be a base64 data: URL. This server fetches nothing.")
    return _from_base64(data)


def _from_base64(text: str) -> ImageInput:
    try:
        data = b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise invalid("An image's data is not valid base64.") from None
    return _checked(data)


def _checked(data: bytes) -> ImageInput:
    try:
        return read_image(ImageInput(data))
    except RowProblem as problem:
        raise invalid(f"In this request, {problem}") from None


def without_leading(state: Content, placeholders: Collection[str]) -> Content:
    """A model sees images ahead of the state, so placeholders that stand just there can go."""
    if isinstance(state, list) and state[: len(placeholders)] == list(placeholders):
        rest = state[len(placeholders) :]
        return rest[0] if len(rest) == 1 and isinstance(rest[0], str | dict | list) else rest
    if isinstance(state, str):
        return state.removeprefix("".join(f"{placeholder}\n" for placeholder in placeholders))
    return state


def with_image_names(value: Any, placeholders: Collection[str]) -> Any:
    """Clients make up random placeholders, which must not move a probability."""
    names = {placeholder: f"[image {n}]" for n, placeholder in enumerate(placeholders, start=1)}
    pattern = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))

    def named(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: named(inner) for key, inner in item.items()}
        if isinstance(item, list):
            return [named(inner) for inner in item]
        return pattern.sub(lambda found: names[found[0]], item) if isinstance(item, str) else item

    return named(value)
