"""All that can be settled, and refused, before the judge is asked anything."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import fmean

from typevet.config.model import Config
from typevet.datasets.loading import RowsLike
from typevet.errors import InputError
from typevet.evolution.guards import state_text
from typevet.evolution.racing import OBJECTIVES, Objective
from typevet.evolution.splits import FEWEST_ROWS, Splits, split_rows
from typevet.workflows.judging import select_rows

SMALLEST_BUDGET = 100
LARGEST_NUMBER = 2**53 - 1
"""That a receipt's JSON holds exactly."""
_DEFAULT_BUDGETS = (800, 2_000)
_DEFAULT_CHARACTERS = 1_200_000
_CHARACTERS_AROUND_A_STATE = 300
_PASSES_BEFORE_OVERFITTING = 25


@dataclass(frozen=True)
class Plan:
    name: str
    splits: Splits
    budget: int
    objective: Objective

    @classmethod
    def of(
        cls,
        rows: RowsLike | None,
        config: Config,
        question: str | None,
        budget: int | None,
        objective: str | None,
        note: Callable[[str], None],
    ) -> "Plan":
        name = config.only_question(question)
        if budget is not None and budget < SMALLEST_BUDGET:
            raise InputError(f"A search needs a budget of at least {SMALLEST_BUDGET} rows.")
        if budget is not None and budget > LARGEST_NUMBER:
            raise InputError(f"The budget cannot be above {LARGEST_NUMBER}.")
        objective = objective or ("calibrated" if config.tuning(name).calibrator else "raw")
        if objective not in OBJECTIVES:
            raise InputError(f"Unknown objective {objective!r}. Use {' or '.join(OBJECTIVES)}.")
        splits = split_rows(select_rows(rows, config), config, name, note)
        chosen = OBJECTIVES[OBJECTIVES.index(objective)]
        return cls(name, splits, budget or _default_budget(splits), chosen)

    @property
    def selection_size(self) -> int:
        """Seed and winner are judged on all of these, so most of the budget must remain."""
        return max(2 * FEWEST_ROWS["validation"], self.budget // 6)


def _default_budget(splits: Splits) -> int:
    """Less for long rows, which are slow, and for few, which a long search would learn by heart."""
    texts: Iterable[str] = (state_text(row.state) for row in splits.validation)
    affordable = _DEFAULT_CHARACTERS / (fmean(map(len, texts)) + _CHARACTERS_AROUND_A_STATE)
    least, most = _DEFAULT_BUDGETS
    by_length = min(max(int(round(affordable, -2)), least), most)
    return min(by_length, _PASSES_BEFORE_OVERFITTING * len(splits.validation))
