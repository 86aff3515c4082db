"""A model in this process as the reflector of an evolution run."""

from typevet.backends.causal.local_model import LocalModel, require_extra
from typevet.backends.settings import JudgeSettings
from typevet.errors import BackendError, RowError
from typevet.prompts.prompt import Message, Prompt


class LocalChat:
    """Takes its device and precision from the judge's settings, and shares its loaded weights."""

    def __init__(self, model: str, settings: JudgeSettings) -> None:
        require_extra()  # now, and not after the judge has scored the first wording
        revision = settings.revision if model == settings.model else None
        precision = "float32" if settings.precision == "int8" else settings.precision
        self._local = LocalModel(model, revision, precision, settings.device)
        self.model = self._local.checkpoint.name

    def complete(
        self, system: str, user: str, *, max_tokens: int, temperature: float, seed: int
    ) -> tuple[str, bool]:
        """The reply, and whether the model ended it before `max_tokens` did."""
        turns = [("system", system), ("user", user)] if system else [("user", user)]
        prompt = Prompt(tuple(Message(role, (text,)) for role, text in turns), ())
        with self._local.lock:
            encoder = self._local.encoder
            tokens = encoder.encode(prompt)
            if isinstance(tokens, RowError):
                raise BackendError(f"The reflector {self.model} cannot read its prompt. {tokens}")
            room = min(max_tokens, encoder.limit - len(tokens.ids))
            if room < 1:
                return "", False
            reply, finished = self._local.network.generate(
                tokens.ids, room, temperature, seed, encoder.tokenizer.eos_token_id
            )
            return encoder.tokenizer.decode(reply, skip_special_tokens=True), finished

    def close(self) -> None:
        self._local.close()
