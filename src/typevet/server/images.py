"""A request's images. They come as bytes in the request, never from a path or an address."""

import re
from base64 import b64decode
from collections.abc import Collection, Iterator, Mapping, Sequence
from io import BytesIO
from itertools import takewhile
from math import prod
from typing import Any

from PIL import Image

from typevet.datasets.images import read_image
from typevet.datasets.limits import MAX_IMAGE_PIXELS, MAX_IMAGES
from typevet.datasets.problems import RowProblem
from typevet.questions.media import ImageInput
from typevet.questions.types import Content
from typevet.server.asgi import invalid, too_large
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


def check_images(media: Sequence[ImageInput], limit: int) -> None:
    """One image may be shown many times, and a few bytes may unpack to very many pixels."""
    if len(media) > MAX_IMAGES:
        raise invalid(f"The request has more images than the limit of {MAX_IMAGES}.")
    if sum(len(image.data) for image in media) > limit:
        raise too_large(f"The images, counted at each use, are over {limit:,} bytes.")
    if sum(prod(Image.open(BytesIO(image.data)).size) for image in media) > MAX_IMAGE_PIXELS:
        raise too_large(f"The images together have over {MAX_IMAGE_PIXELS:,} pixels.")


def images_ahead(state: Content, placeholders: Collection[str]) -> tuple[list[str], Content]:
    """The placeholders in the order of the text, and the state that follows their images.

    A model sees images ahead of the state, so placeholders that stand just there can go.
    """
    items = state.split("\n", MAX_IMAGES + 1) if isinstance(state, str) else state
    ahead = list(takewhile(lambda item: isinstance(item, str) and item in placeholders, items))
    if isinstance(state, dict) or len(set(ahead)) < len(placeholders):
        mentioned = _any_of(placeholders).findall("\0".join(_texts(state)))
        return list(dict.fromkeys([*mentioned, *placeholders])), state
    rest = list(items)[len(ahead) :]
    if isinstance(state, str) or not rest:
        return ahead, "\n".join(rest)
    return ahead, rest[0] if len(rest) == 1 and isinstance(rest[0], str | dict | list) else rest


def with_image_names(value: Any, placeholders: Sequence[str]) -> Any:
    """Clients make up random placeholders, which must not move a probability."""
    pattern = _any_of(placeholders)

    def name(found: re.Match[str]) -> str:
        return f"[image {placeholders.index(found[0]) + 1}]"

    def named(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: named(inner) for key, inner in item.items()}
        if isinstance(item, list):
            return [named(inner) for inner in item]
        return pattern.sub(name, item) if isinstance(item, str) else item

    return named(value)


def _any_of(placeholders: Collection[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(placeholders, key=len, reverse=True))))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
