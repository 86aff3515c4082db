"""What the operator of a server chooses."""

from dataclasses import dataclass, field

from typevet.errors import InputError

KEY_VARIABLE = "TYPEVET_SERVE_KEY"
MEGABYTE = 2**20


@dataclass(frozen=True)
class ServeSettings:
    key: str | None = field(default=None, repr=False)
    """What clients must send. Without one, only programs on this machine are served."""
    max_body_bytes: int = 8 * MEGABYTE
    max_queue: int = 128
    """Requests being read, waiting or being judged. Relayed calls have a queue of their own."""
    relay: bool = False
    require_sampling: bool = False

    def __post_init__(self) -> None:
        if self.max_body_bytes < 1 or self.max_queue < 1:
            raise InputError("The body and queue limits must be above zero.")
        if self.require_sampling and not self.relay:
            raise InputError("--require-sampling is for relayed calls, so it needs --relay.")
        if self.key is not None and not (self.key and all("!" <= c <= "~" for c in self.key)):
            raise InputError("The server's key must be printable ASCII with no spaces.")
