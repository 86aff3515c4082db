"""From log-probabilities to a label distribution: one prompt, several orders, or rounds.

A readout is a generator that yields the prompts it needs and is sent their outcomes. All the
readouts of a batch advance together, so each round is one call to the runner.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from math import ceil, exp, isnan

from typevet.backends.ports import Outcome, Scored
from typevet.errors import RowError
from typevet.prompts.formats import Layout
from typevet.prompts.prompt import Prompt
from typevet.questions.answers import softmax
from typevet.questions.types import Question, Score
from typevet.runtime.wildcards import nearest_options

MIN_OPTION_MASS = 0.05
MAX_BOUNDED_SHARE = 0.01
TOO_LONG = "too_long"

_ROUNDING = 1e-2  # half-precision servers overshoot a total of one
_FINALISTS_PER_GROUP = 2
_WILDCARDS = 4
_ORDERS_OF_A_FINAL = 2

type Steps[Result] = Generator[list[Prompt], list[Outcome], Result]


@dataclass(slots=True)
class Reading:
    shares: dict[int, float]
    """Probability by position in the question's labels."""
    off_option_mass: float
    bounded: frozenset[int] = frozenset()
    flipped: bool | None = None
    input_tokens: int = 0

    def best(self) -> int:
        return max(sorted(self.shares), key=self.shares.__getitem__)


def vet_scores(prompt: Prompt, scored: Scored) -> RowError | None:
    """The reason, if there is one, why these numbers are no answer."""
    logprobs = scored.logprobs
    if len(logprobs) != len(prompt.controls) or any(isnan(p) or p > _ROUNDING for p in logprobs):
        return RowError("bad_probability", "The judge gave a value that is not a probability.")
    mass = _option_mass(scored)
    if mass > 1 + _ROUNDING:
        return RowError("bad_probability", f"The options' probabilities add up to {mass:.3g}.")
    if mass < MIN_OPTION_MASS:
        return RowError(
            "low_option_mass",
            f"The model put only {mass:.2g} of its probability on the options. The likely cause "
            "is thinking mode: turn it off. Otherwise try another --format or a larger model.",
        )
    if sum(exp(logprobs[position]) for position in scored.bounded) > MAX_BOUNDED_SHARE * mass:
        return RowError(
            "unreported_option",
            "The server's top log-probabilities leave out an option that could matter. "
            "Use a backend that reads every option, such as llama-cpp or vllm.",
        )
    return None


def _option_mass(scored: Scored) -> float:
    if not scored.bounded:
        return sum(map(exp, scored.logprobs))
    return sum(exp(p) for at, p in enumerate(scored.logprobs) if at not in scored.bounded)


def together[Result](readouts: Sequence[Steps[Result]]) -> Steps[list[Result]]:
    results: dict[int, Result] = {}
    asked: dict[int, int] = dict.fromkeys(range(len(readouts)), 0)
    outcomes: list[Outcome] = []
    while True:
        prompts: list[Prompt] = []
        start = 0
        for position, count in list(asked.items()):
            readout = readouts[position]
            try:
                wanted = readout.send(outcomes[start : start + count]) if count else next(readout)
                asked[position] = len(wanted)
                prompts += wanted
            except StopIteration as finished:
                results[position] = finished.value
                del asked[position]
            start += count
        if not asked:
            return [results[position] for position in range(len(readouts))]
        outcomes = yield prompts


@dataclass(slots=True)
class Reader:
    """Reads one question about one state."""

    render: Callable[[tuple[int, ...]], tuple[Layout, Prompt]]
    temperature: float
    question: Question | None = None

    def in_orders(self, orders: Sequence[tuple[int, ...]], fit: int) -> Steps[Reading | RowError]:
        """The mean over option orders, with at most `fit` options a prompt."""
        readings = yield from self._each(orders, fit)
        if isinstance(readings, RowError):
            return readings
        shares = {at: sum(r.shares[at] for r in readings) / len(readings) for at in orders[0]}
        merged = _merged(shares, readings)
        merged.flipped = len({reading.best() for reading in readings}) > 1
        return merged

    def in_order(self, shown: tuple[int, ...], fit: int) -> Steps[Reading | RowError]:
        if len(shown) > fit:
            return (yield from self._in_rounds(shown, fit))
        layout, prompt = self.render(shown)
        (scored,) = yield [prompt]
        if isinstance(scored, RowError):
            if scored.code != TOO_LONG or len(shown) == 2:
                return scored
            (pair,) = yield [self.render(shown[:2])[1]]
            if isinstance(pair, RowError) and pair.code == TOO_LONG:
                return scored  # the row is too long by itself, so splitting would waste calls
            return (yield from self._in_rounds(shown, ceil(len(shown) / 2)))
        shares = layout.distribution(softmax(scored.logprobs, self.temperature))
        reading = Reading(dict(zip(shown, shares, strict=True)), max(0.0, 1 - _option_mass(scored)))
        reading.input_tokens = scored.input_tokens
        if scored.bounded:
            one_to_one = len(shown) == len(prompt.controls)
            reading.bounded = frozenset(
                [shown[at] for at in scored.bounded] if one_to_one else shown
            )
        return reading

    def _in_rounds(self, shown: tuple[int, ...], fit: int) -> Steps[Reading | RowError]:
        """Heats, then a final among their best. The rest keep their odds against those."""
        count = ceil(len(shown) / fit)
        groups = [
            shown[len(shown) * n // count : len(shown) * (n + 1) // count] for n in range(count)
        ]
        heats = yield from self._each([group for group in groups if len(group) > 1], fit)
        if isinstance(heats, RowError):
            return heats
        losers = {at for heat in heats for at in _losers(heat)}
        if self.question:
            nearest = nearest_options(self.question, self.render(groups[-1])[1].state)
            losers -= {*[at for at in nearest if at in losers][: min(_WILDCARDS, len(losers) // 4)]}
        finalists = tuple(at for at in shown if at not in losers)
        # The final decides the answer, and costs little beside the heats.
        wanted = _ORDERS_OF_A_FINAL if len(finalists) <= fit else 1
        orders = option_orders(finalists, wanted, isinstance(self.question, Score))
        final = yield from self.in_orders(orders, fit)
        if isinstance(final, RowError):
            return final
        weights = dict(final.shares)
        for heat in heats:
            through = [at for at in heat.shares if at not in losers]
            scale = sum(final.shares[at] for at in through) / sum(heat.shares[at] for at in through)
            weights |= {at: share * scale for at, share in heat.shares.items() if at in losers}
        total = sum(weights.values())
        return _merged({at: weights[at] / total for at in shown}, [*heats, final])

    def _each(self, lists: Sequence[tuple[int, ...]], fit: int) -> Steps[list[Reading] | RowError]:
        results = yield from together([self.in_order(shown, fit) for shown in lists])
        errors = [result for result in results if isinstance(result, RowError)]
        return errors[0] if errors else [r for r in results if isinstance(r, Reading)]


def _losers(heat: Reading) -> list[int]:
    """At least half, so that the rounds come to an end."""
    places = min(_FINALISTS_PER_GROUP, len(heat.shares) // 2)
    return sorted(heat.shares, key=heat.shares.__getitem__, reverse=True)[places:]


def _merged(shares: dict[int, float], readings: Sequence[Reading]) -> Reading:
    off_option_mass = sum(reading.off_option_mass for reading in readings) / len(readings)
    bounded = frozenset().union(*(reading.bounded for reading in readings))
    tokens = sum(reading.input_tokens for reading in readings)
    return Reading(shares, off_option_mass, bounded, input_tokens=tokens)


def option_orders(natural: tuple[int, ...], wanted: int, ordered: bool) -> list[tuple[int, ...]]:
    """Evenly spaced rotations. A scale is only turned upside down, as rotation would break it."""
    if ordered:
        return [natural, natural[::-1]][:wanted]
    count = min(wanted, len(natural))
    starts = [len(natural) * turn // count for turn in range(count)]
    return [natural[start:] + natural[:start] for start in starts]
