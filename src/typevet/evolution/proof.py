"""The one look at the held-out rows, and the config that comes out of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from typevet.config.model import Config, TextPartsTable, Tuning, fitted_on, wording_digest
from typevet.datasets.dataset import Dataset
from typevet.datasets.rows import CheckedRow
from typevet.errors import InputError
from typevet.evolution.components import Components, Wording
from typevet.evolution.planning import Plan
from typevet.evolution.trials import Trials
from typevet.metrics.calibrators import Calibrator
from typevet.metrics.fitting import fit_calibrator
from typevet.prompts.text_parts import TEXT_PART_NAMES
from typevet.receipts.evolution import evolution_receipt
from typevet.receipts.model import Receipt
from typevet.runtime.judge import Judge
from typevet.runtime.runner import Progress
from typevet.workflows.judging import judge_rows
from typevet.workflows.provenance import question_entry


@dataclass(frozen=True)
class Prover:
    judge: Judge
    plan: Plan
    components: Components
    trials: Trials
    selection: Sequence[CheckedRow]

    def prove(
        self, winner: Wording, details: Mapping[str, Any], progress: Progress | None
    ) -> tuple[Receipt, Config]:
        """The evolution receipt, and the config that runs the winner."""
        wordings = {"seed": self.components.seed, "evolved": winner}
        calibrators = {arm: self._calibrator(wording) for arm, wording in wordings.items()}
        calibrated = self.plan.objective == "calibrated"
        configs = {
            arm: self._config(wording, calibrators[arm] if calibrated else None)
            for arm, wording in wordings.items()
        }
        seed = self._receipt(configs["seed"], progress)
        today = self._as_deployed(seed)
        if winner == self.components.seed:
            seed = evolved = today
        else:
            evolved = self._receipt(configs["evolved"], progress)
        fitted = {arm: own.model_dump(exclude_none=True) for arm, own in calibrators.items()}
        receipt = evolution_receipt(today, evolved, details, fitted_alike=seed, calibrators=fitted)
        return receipt, configs["evolved"]

    def _as_deployed(self, seed: Receipt) -> Receipt:
        """The seed's answers under the user's own calibrator and levels, if those still hold."""
        judge, name = self.judge, self.plan.name
        try:
            judge.require_fit(name)
        except InputError:
            return seed
        entry = question_entry(judge, name)
        today = Receipt.sealed(seed.header | {"questions": {name: entry}}, seed.tables)
        today.messages = seed.messages
        return seed if today.questions == seed.questions else today

    def _calibrator(self, wording: Wording) -> Calibrator:
        """Platt for seed and winner alike, on the same validation rows, so they compare."""
        shares = self.trials.probabilities(wording, self.selection)
        return fit_calibrator("platt", shares, self.trials.gold(self.selection))

    def _config(self, wording: Wording, calibrator: Calibrator | None) -> Config:
        """The user's config with this wording. Numbers fitted to the old wording are dropped."""
        config, name, splits = self.judge.config, self.plan.name, self.plan.splits
        question, parts = self.components.build(wording)
        questions = {**config.questions, name: question}
        old = config.tuning(name)
        own = old.text_parts
        changed = self.components.changed(self.components.seed, wording)
        if templates := {part: wording[part] for part in changed if part in TEXT_PART_NAMES}:
            kept = own.model_dump() if own else {}
            own = TextPartsTable(**kept | templates | {"format": self.judge.format_name})
        typed_by_user = Tuning() if old.targets or old.calibrator else old
        tuning = Tuning(
            text_parts=own,
            calibrator=calibrator,
            threshold=typed_by_user.threshold,
            abstain_below=typed_by_user.abstain_below,
            targets=old.targets,
            fitted=fitted_on(
                [(row.twin_digest, row.group) for row in (*splits.train, *splits.validation)],
                judge=self.judge.digest,
                fingerprint=self.judge.port.fingerprint,
                wording=wording_digest(name, questions, parts),
                earlier=old.fitted,
                evolved=bool(changed),
            ),
        )
        return replace(config, questions=questions, tunings={**config.tunings, name: tuning})

    def _receipt(self, config: Config, progress: Progress | None) -> Receipt:
        name = self.plan.name
        asked = self.trials.questions_with(config.questions[name])
        # Other questions are only there to be read, so their fitted numbers cannot stop the proof.
        tunings = {key: Tuning(text_parts=config.tuning(key).text_parts) for key in asked}
        config = replace(config, questions=asked, tunings=tunings | {name: config.tuning(name)})
        rows = [
            replace(row, questions=asked, gold={name: row.gold[name]})
            for row in self.plan.splits.held_out
        ]
        whole = judge_rows(
            Dataset.of(rows), judge=self.judge.with_config(config), progress=progress
        )
        header = whole.header | {"questions": {name: whole.questions[name]}}
        alone = Receipt.sealed(header, {name: whole.tables[name]})
        alone.messages = whole.messages
        return alone
