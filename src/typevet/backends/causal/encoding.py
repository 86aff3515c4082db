"""From a prompt to token ids, pixels and the ids of its controls."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from io import BytesIO
from typing import Any

from PIL import Image, ImageOps

from typevet.backends.causal.plain_text import TextGuard
from typevet.backends.causal.template import ChatTemplate, joined
from typevet.backends.causal.tokens import Ids, Images, Tokens, shared_length
from typevet.backends.ports import control_token_ids
from typevet.errors import JudgmentValidationError, RowError
from typevet.prompts.markers import MEDIA_MARKER, defuse
from typevet.prompts.prompt import Message, Prompt
from typevet.questions.media import ImageInput

_LIMIT_NAMES = ("max_position_embeddings", "max_seq_len")
_UNSTATED_LIMIT = 32_768
_BOUNDARY_CHARACTERS = 48
_IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF")


class Encoder:
    def __init__(self, tokenizer: Any, processor: Any, config: Any) -> None:
        self.tokenizer = tokenizer
        limits = (getattr(config, name, None) for name in _LIMIT_NAMES)
        self.limit: int = next(filter(None, limits), _UNSTATED_LIMIT)
        self._vocabulary = range(config.vocab_size)
        self._processor = processor
        self._template = ChatTemplate(tokenizer, processor)
        self._guard = TextGuard(tokenizer, self._template.source)
        self._lead = self._template.reply_lead() if self._template.source else ""
        self._boundary = lru_cache(1024)(self._find_boundary)

    def check_controls(self, prompt: Prompt) -> None:
        with suppress(RowError):
            self._framed(replace(prompt, messages=(Message("user", ("Text.",)),)))

    def as_read(self, prompt: Prompt) -> str:
        return self._framed(prompt)[0].replace(self._guard.seam, "")

    def encode(self, prompt: Prompt) -> Tokens | RowError:
        try:
            self._check_text(prompt.text)
            text, controls = self._framed(prompt)
            ids, images = self._ids(text), None
            if media := prompt.media:
                ids, images = self._with_images(text, ids, media)
            if len(ids) > self.limit:
                raise self._too_long(f"{len(ids):,} tokens")
        except RowError as error:
            return error
        return Tokens(ids, controls, images)

    def _check_text(self, text: str) -> None:
        if len(text) > self.limit and len(text) > self.limit * self._longest_token:
            raise self._too_long(f"{len(text):,} characters")
        try:
            text.encode()
        except UnicodeEncodeError:
            raise RowError("unreadable", "The prompt is not valid Unicode.") from None

    @cached_property
    def _longest_token(self) -> int:
        return max(map(len, self.tokenizer.get_vocab()))

    def _too_long(self, size: str) -> RowError:
        return RowError(
            "too_long",
            f"The prompt has {size}, and this model reads at most {self.limit:,} tokens. "
            "Shorten the row, or use a model with a longer context.",
        )

    def _ids(self, text: str) -> Ids:
        ids = self.tokenizer.encode(text, add_special_tokens=False, verbose=False)
        return tuple(number for number in ids if number != self._guard.seam_id)

    def _framed(self, prompt: Prompt) -> tuple[str, Ids]:
        """The whole text up to the answer, and the token of each control after it."""
        lead = ""
        if prompt.prefix is not None:
            text = self._callers_frame(prompt, prompt.prefix)
        else:
            turns = [(self._guard(turn.role), self._guarded(turn)) for turn in prompt.messages]
            text = self._template.render(turns)
            if prompt.answer_prefix:
                text += self._lead + self._guard(prompt.answer_prefix)
            else:
                lead = self._lead
        if prompt.token_ids is not None:
            if not all(number in self._vocabulary for number in prompt.token_ids):
                raise JudgmentValidationError("A control's token id is not in the vocabulary.")
            return text, prompt.token_ids
        if not prompt.controls:
            return text, ()
        gap, controls = self._boundary(text[-_BOUNDARY_CHARACTERS:], lead, prompt.controls)
        return text + gap, controls

    def _guarded(self, turn: Message) -> tuple[str | ImageInput, ...]:
        parts = joined(list(turn.parts))
        return tuple(self._guard(part) if isinstance(part, str) else part for part in parts)

    def _callers_frame(self, prompt: Prompt, text: str) -> str:
        # A framing breaks the tokens that most models have. This model may have others.
        for part in (part for turn in prompt.messages for part in turn.parts):
            if isinstance(part, str):
                text = text.replace(defuse(part), self._guard(defuse(part)))
        if prompt.media:
            text = text.replace(MEDIA_MARKER, self._template.image_placeholder(prompt.media[0]))
        return text if text.startswith(self._opening) else self._opening + text

    @cached_property
    def _opening(self) -> str:
        """The start token, for a model that expects one. Framings leave it to the port."""
        added = self.tokenizer.encode("a")[0] == self.tokenizer.bos_token_id
        wanted = added or "bos_token" in self._template.source
        return (self.tokenizer.bos_token or "") if wanted else ""

    def _find_boundary(self, end: str, lead: str, controls: tuple[str, ...]) -> tuple[str, Ids]:
        """A reply's leading space is part of a letter's token, but a token apart from a digit."""
        try:
            gap, ids = "", control_token_ids([lead + c for c in controls], self._ids, end)
        except JudgmentValidationError:
            gap, ids = lead, control_token_ids(controls, self._ids, end + lead)
        if self.tokenizer.unk_token_id in ids:
            unknown = controls[ids.index(self.tokenizer.unk_token_id)]
            raise JudgmentValidationError(f"This model has no token for the control {unknown!r}.")
        return gap, ids

    def _with_images(
        self, text: str, text_ids: Ids, media: tuple[ImageInput, ...]
    ) -> tuple[Ids, Images]:
        if self._processor is None:
            raise JudgmentValidationError(
                "This model has no image processor, and a row has images."
            )
        pictures = [_decoded(image) for image in media]
        try:
            inputs = dict(
                self._processor(
                    text=[text], images=[pictures], add_special_tokens=False, return_tensors="pt"
                )
            )
        except ValueError as error:
            raise RowError("bad_image", f"The model cannot take this image: {error}") from None
        with_seams = inputs.pop("input_ids")
        inputs.pop("attention_mask", None)
        kept = with_seams[0] != self._guard.seam_id
        ids = tuple(with_seams[0, kept].tolist())
        token_inputs = {
            name: inputs.pop(name)[:, kept]
            for name in list(inputs)
            if name.endswith(("token_type_ids", "cross_attention_mask"))
        }
        end = len(ids) - shared_length(ids[::-1], text_ids[::-1])
        # The last token of an image can equal the placeholder that the image replaced.
        digests = tuple(image.sha256 for image in media)
        return ids, Images(digests, end + 1, inputs, token_inputs)


def _decoded(image: ImageInput) -> Any:
    try:
        return ImageOps.exif_transpose(Image.open(BytesIO(image.data), formats=_IMAGE_FORMATS))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise RowError("bad_image", "An image is damaged, too large or not a picture.") from None
