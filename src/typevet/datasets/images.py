"""The images that a row names."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from typevet.datasets.cells import unpacked
from typevet.datasets.limits import MAX_IMAGE_BYTES, MAX_IMAGE_PIXELS, MAX_IMAGES
from typevet.datasets.problems import RowProblem, quoted
from typevet.questions.media import ImageInput

_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF")


def image_references(value: Any, folder: Path) -> Sequence[Path | ImageInput]:
    """A relative path starts at `folder`, where the rows are."""
    value = unpacked(value)
    references: list[Path | ImageInput] = []
    for item in value if isinstance(value, list | tuple) else [value]:
        if isinstance(item, ImageInput):
            references.append(item)
        elif isinstance(item, str | Path):
            if typed := str(item).strip().replace("\\", "/"):
                references.append((folder / typed).absolute())
        elif item is not None:
            raise RowProblem(
                f"media is the path of an image or a list of them, not {quoted(item)}."
            )
    if len(references) > MAX_IMAGES:
        raise RowProblem(f"the row has more images than the limit of {MAX_IMAGES}.")
    return references


def read_image(reference: Path | ImageInput) -> ImageInput:
    """Only what really is an image passes, so that rows cannot send other files to a server."""
    from PIL import Image

    name = f"the image {reference}" if isinstance(reference, Path) else "an image"
    data = _read_file(reference) if isinstance(reference, Path) else reference.data
    if len(data) > MAX_IMAGE_BYTES:
        raise RowProblem(f"{name} is larger than the limit of {MAX_IMAGE_BYTES >> 20} MiB.")
    too_wide = RowProblem(f"{name} has more pixels than the limit of {MAX_IMAGE_PIXELS:,}.")
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(io.BytesIO(data), formats=_FORMATS) as image,
        ):
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise too_wide
            kind = "jpeg" if image.format == "MPO" else str(image.format).lower()
            image.verify()
    except Image.DecompressionBombError:
        raise too_wide from None
    except (OSError, SyntaxError, ValueError):
        raise RowProblem(f"{name} is damaged, or is none of {', '.join(_FORMATS)}.") from None
    return ImageInput(data, f"image/{kind}")


def _read_file(path: Path) -> bytes:
    try:
        if path.is_file():
            with path.open("rb") as file:
                return file.read(MAX_IMAGE_BYTES + 1)
    except OSError as error:
        raise RowProblem(f"cannot read the image {path}: {error.strerror}.") from None
    raise RowProblem(
        f"there is no image file {path}. Paths start at the folder of the rows; if this column "
        'holds no images, set `media = ""` under [columns].'
    )
