"""What proposers may look at: train rows, and how the judge does on some of them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from typevet.datasets.rows import CheckedRow
from typevet.evolution.components import Components, Wording
from typevet.evolution.cues import CueMiner, cue_worth
from typevet.evolution.guards import state_text
from typevet.evolution.phrases import Reading
from typevet.evolution.recipes import RecipeBook
from typevet.evolution.trials import Trials
from typevet.metrics.scores import Ints, row_loss
from typevet.questions.parts import INSTRUCTIONS, part_table
from typevet.questions.types import Content, Noul, Score

_ROWS_PER_LOOK = 24


@dataclass(frozen=True)
class Example:
    state: Content
    gold: int
    shares: tuple[float, ...]
    loss: float

    @property
    def rival(self) -> int:
        """The wrong label that the judge likes best."""
        wrong = (label for label in range(len(self.shares)) if label != self.gold)
        return max(wrong, key=self.shares.__getitem__)


class Evidence:
    def __init__(
        self,
        components: Components,
        states: Sequence[Content],
        gold: Ints,
        look: Callable[[Wording], list[Example]],
    ) -> None:
        """`look` gives judged train rows. It costs budget, so it runs only when asked."""
        self.components = components
        self.question = components.question
        self.states = states
        self.gold = gold
        self.look = look
        self.all_criteria = {
            self.question.labels.index(str(label)): name
            for name, label in part_table(self.question).items()
        }
        """By the position of their label."""
        self.criteria = {at: name for at, name in self.all_criteria.items() if self.evolves(name)}
        self.reading = Reading.of(components.seed[INSTRUCTIONS])
        self.recipes = RecipeBook()

    def evolves(self, part: str) -> bool:
        return part in self.components.names

    def frame_of(self, text: str) -> str:
        return self.recipes[text].frame if text in self.recipes else text

    def reframed(self, text: str, frame: str) -> str:
        """`frame` with the cues of `text`, if it has any."""
        recipe = self.recipes.get(text)
        return self.recipes.write(replace(recipe, frame=frame)) if recipe else frame

    @cached_property
    def cue_worth(self) -> float:
        return cue_worth([state_text(state) for state in self.states], self.gold)

    @cached_property
    def miner(self) -> CueMiner:
        return CueMiner([state_text(state) for state in self.states], self.gold)

    def label_name(self, label: int) -> str:
        """As a person would say it."""
        if isinstance(self.question, Noul):
            return ("no", "yes")[label]
        if isinstance(self.question, Score):
            return str((self.question.names or self.question.criteria)[label])
        return self.question.labels[label].replace("_", " ")

    def confusions(self, wording: Wording) -> list[tuple[int, int]]:
        """Pairs of gold and rival label, by the probability lost to them."""
        lost: dict[tuple[int, int], float] = defaultdict(float)
        for example in self.look(wording):
            lost[example.gold, example.rival] += example.shares[example.rival]
        return sorted(lost, key=lambda pair: -lost[pair])


def train_looks(
    trials: Trials, train: Sequence[CheckedRow], reserve: int
) -> Callable[[Wording], list[Example]]:
    """Judges a few more train rows for each new wording, and keeps each row's latest answer."""
    examples: dict[str, Example] = {}
    looked: list[Wording] = []

    def look(wording: Wording) -> list[Example]:
        if wording not in looked and trials.spent + _ROWS_PER_LOOK + reserve <= trials.budget:
            start = len(looked) * _ROWS_PER_LOOK
            turn = [train[(start + step) % len(train)] for step in range(_ROWS_PER_LOOK)]
            looked.append(wording)
            if rows := trials.answerable(wording, turn[: len(train)]):
                shares, gold = trials.probabilities(wording, rows), trials.gold(rows)
                losses = row_loss(shares, gold, trials.kind)
                for row, label, answer, loss in zip(rows, gold, shares, losses, strict=True):
                    examples[row.record_id] = Example(row.state, int(label), tuple(answer), loss)
        return sorted(examples.values(), key=lambda example: -example.loss)

    return look
