"""The one look at the held-out rows, and the config that comes out of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from typevet.config.model import Config, TextPartsTable, Tuning, fitted_on, wording_digest
from typevet.datasets.loading import Dataset
from typevet.datasets.rows import CheckedRow
from typevet.evolution.components import Components, Wording
from typevet.evolution.trials import Trials
from typevet.metrics.calibrators import Calibrator
from typevet.metrics.fitting import fit_calibrator
from typevet.prompts.text_parts import TEXT_PART_NAMES
from typevet.receipts.model import Receipt
from typevet.runtime.judge import Judge
from typevet.workflows.judging import judge_rows


@dataclass(frozen=True)
class Prover:
    judge: Judge
    name: str
    components: Components
    fitted_rows: Sequence[CheckedRow]

    def calibrator(self, trials: Trials, wording: Wording, rows: Sequence[CheckedRow]) -> Calibrator:
        """Platt for seed and winner alike, on the same validation rows, so they compare."""
        return fit_calibrator("platt", trials.probabilities(wording, rows), trials.gold(rows))

    def config(self, wording: Wording, calibrator: Calibrator | None) -> Config:
        """The user's config with this wording. Numbers fitted to the old wording are dropped."""
        config, name = self.judge.config, self.name
        question, parts = self.components.build(wording)
        old = config.tuning(name)
        own = old.text_parts
        changed = self.components.changed(self.components.seed, wording)
        if templates := {part: wording[part] for part in changed if part in TEXT_PART_NAMES}:
            kept = own.model_dump() if own else {}
            own = TextPartsTable(**kept | templates | {"format": self.judge.format_name})
        typed_by_user = old if old.fitted is None else Tuning()
        tuning = Tuning(
            text_parts=own,
            calibrator=calibrator,
            threshold=typed_by_user.threshold,
            abstain_below=typed_by_user.abstain_below,
            fitted=fitted_on(
                [(row.twin_digest, row.group) for row in self.fitted_rows],
                judge=self.judge.digest,
                wording=wording_digest(name, question, parts),
                earlier=old.fitted,
            ),
        )
        questions = {**config.questions, name: question}
        return replace(config, questions=questions, tunings={**config.tunings, name: tuning})

    def receipt(
        self, config: Config, rows: Sequence[CheckedRow], progress: Callable[[float], Any] | None
    ) -> Receipt:
        name = self.name
        alone = replace(
            config, questions={name: config.questions[name]}, tunings={name: config.tuning(name)}
        )
        asked = [replace(row, questions=alone.questions, gold={name: row.gold[name]}) for row in rows]
        judge = Judge(alone, port=self.judge.port)
        return judge_rows(Dataset.of(asked), judge=judge, progress=progress)
