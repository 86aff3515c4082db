"""Rows and a question in, proven wording out: what `typevet evolve` does."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from typevet.config.model import Config
from typevet.config.reading import ConfigLike
from typevet.datasets.loading import RowsLike
from typevet.digests import digest_json
from typevet.errors import BackendError, InputError, StorageError
from typevet.evolution.components import Components, wording_id
from typevet.evolution.evidence import Evidence, train_looks
from typevet.evolution.guards import Guards
from typevet.evolution.journal import Journal, count_looks
from typevet.evolution.planning import LARGEST_NUMBER, Plan
from typevet.evolution.portfolio import Portfolio
from typevet.evolution.proof import Prover
from typevet.evolution.proposers.builtin import builtin_proposers
from typevet.evolution.proposers.reflector import Chat, Reflector
from typevet.evolution.racing import Track
from typevet.evolution.reflectors import open_reflector
from typevet.evolution.splits import FEWEST_ROWS
from typevet.evolution.trials import Trials
from typevet.evolution.watching import Watcher
from typevet.prompts.text_parts import OPTION_LINES
from typevet.questions.parts import INSTRUCTIONS, part_table
from typevet.receipts.measuring import IMPROVED
from typevet.receipts.model import Receipt
from typevet.runtime.judge import Judge
from typevet.workflows.judging import config_for


@dataclass(frozen=True)
class Evolution:
    receipt: Receipt
    config: Config
    """With the evolved wording if its gain was proven, and otherwise the config as it was."""

    @property
    def verdict(self) -> str:
        return str(self.receipt["verdict"])

    @property
    def improved(self) -> bool:
        return self.verdict == IMPROVED

    @property
    def seed_parts(self) -> dict[str, str]:
        return dict(self.receipt["seed_parts"])

    @property
    def evolved_parts(self) -> dict[str, str]:
        """The search's winner, proven or not."""
        return dict(self.receipt["evolved_parts"])


def evolve_wording(
    rows: RowsLike | None = None,
    config: ConfigLike | None = None,
    *,
    components: str | Iterable[str] = (INSTRUCTIONS,),
    question: str | None = None,
    judge: Judge | None = None,
    reflector: str | Chat | None = None,
    reflector_url: str | None = None,
    reflector_key_env: str | None = None,
    budget: int | None = None,
    time_limit: float | None = None,
    objective: str | None = None,
    seed: int = 0,
    watcher: Watcher | None = None,
    **settings: Any,
) -> Evolution:
    """Search for better wording of the named parts, and test the winner on held-out rows.

    `settings` choose the judge as `Judge` takes them. An open `judge` brings its own config
    and stays open. `time_limit` is in seconds, and like `budget` bounds the search alone.
    """
    watcher = watcher or Watcher()
    config = config_for(rows, config, judge, settings)
    if not 0 <= seed <= LARGEST_NUMBER:
        raise InputError(f"The seed must be from 0 to {LARGEST_NUMBER}.")
    if time_limit is not None and not time_limit > 0:
        raise InputError("A time limit must be above zero.")
    plan = Plan.of(rows, config, question, budget, objective, watcher.note)
    with ExitStack() as opened:
        judge = judge or opened.enter_context(Judge(config, **settings))
        name = plan.name
        named = Components.named(
            components, config.questions[name], judge.text_parts[name], judge.format_name
        )
        chat = None if isinstance(reflector, str) else reflector
        if chat is None and (reflector or reflector_url):
            model = reflector if isinstance(reflector, str) else None
            chat = open_reflector(model, reflector_url, reflector_key_env, judge.settings, opened)
        evolution = _Run(plan, judge, named, chat, seed, watcher).finish(time_limit)
    if isinstance(rows, str | Path):
        evolution.receipt["run"]["rows_file"] = Path(rows).name.encode(errors="replace").decode()
    return evolution


@dataclass(frozen=True)
class _Run:
    plan: Plan
    judge: Judge
    components: Components
    chat: Chat | None
    seed: int
    watcher: Watcher

    def finish(self, time_limit: float | None) -> Evolution:
        from typevet.evolution.search import Search  # gepa-adk takes seconds to import

        plan, components, splits = self.plan, self.components, self.plan.splits
        journal = self._journal()
        proposers = builtin_proposers()
        if self.chat:
            proposers.append(Reflector(self.chat, journal.remembered))
        with self.watcher.searching(plan.budget) as progress:
            trials = Trials(self.judge, plan.name, components, plan.budget, time_limit, progress)
            track = self._track(trials)
            evidence = Evidence(
                components,
                [row.state for row in splits.train],
                trials.gold(splits.train),
                train_looks(trials, splits.train, reserve=len(track.rows)),
            )
            guards = Guards(components, [row.state for row in splits.train])
            portfolio = Portfolio(proposers, evidence, self.seed)
            search = Search(components, trials, track, guards, portfolio, self.watcher.best)
            winner = search.run()

        details = {
            "components": list(components.names),
            "seed_parts": dict(components.seed),
            "evolved_parts": dict(winner),
            "part_table": part_table(components.question),
            "judged_rows": trials.spent,
            "search": self._settings()
            | {
                "stopped": search.stopped,
                "splits": splits.sizes(),
                "selection_rows": len(track.rows),
            },
            **self._looks(wording_id(winner)),
            "history": search.history,
        }
        prover = Prover(self.judge, plan, components, trials, track.rows)
        with self.watcher.proving(2 * len(splits.held_out)) as progress:
            receipt, proven = prover.prove(winner, details, progress)
        journal.save(finished=True)
        if receipt["verdict"] != IMPROVED:
            return Evolution(receipt, self.judge.config)
        self._note_side_effects(proven)
        return Evolution(receipt, proven)

    def _looks(self, winner: str) -> dict[str, int]:
        name, held_out = self.plan.name, self.plan.splits.held_out
        try:
            return {"held_out_looks": count_looks(name, held_out, self.judge.digest, winner)}
        except StorageError as error:
            if self.judge.settings.cache:
                raise
            # Without a cache, stopping here would lose the whole search.
            self.watcher.note(f"Looks at the held-out rows were not counted. {error}")
            return {}

    def _note_side_effects(self, proven: Config) -> None:
        name = self.plan.name
        before, after = self.judge.config.tuning(name), proven.tuning(name)
        keys = ("calibrator", "threshold", "abstain_below")
        if lost := [
            k for k in keys if getattr(before, k) is not None and getattr(after, k) is None
        ]:
            self.watcher.note(
                f"The old wording's {' and '.join(lost)} cannot serve the new one. "
                "Run `typevet calibrate` on the new config."
            )
        if len(proven.questions) > 1 and self.judge.format_name not in OPTION_LINES:
            self.watcher.note(
                "This judge reads all questions at once, so the new wording may move the others' "
                "answers, which were not tested. Judge and calibrate them again."
            )

    def _track(self, trials: Trials) -> Track:
        asked = self.plan.splits.validation[: self.plan.selection_size]
        rows = trials.answerable(self.components.seed, asked)
        if len(rows) < len(asked):
            first = trials.first_error(self.components.seed)
            failure = f"{len(asked) - len(rows):,} validation rows cannot be judged: {first}"
            if len(rows) < max(FEWEST_ROWS["validation"], len(asked) / 2):
                raise BackendError(failure)
            self.watcher.note(f"{failure} The search goes on without them.")
        return Track(trials, rows, self.plan.objective, self.seed)

    def _settings(self) -> dict[str, Any]:
        return {
            "budget": self.plan.budget,
            "objective": self.plan.objective,
            "seed": self.seed,
            "reflector": self.chat and str(getattr(self.chat, "model", None) or "unnamed"),
        }

    def _journal(self) -> Journal:
        name, splits = self.plan.name, self.plan.splits
        rows = [*splits.train, *splits.validation, *splits.held_out]
        inputs = {
            "data": digest_json([f"{r.state_digest} {r.split} {r.gold[name]}" for r in rows]),
            "judge": self.judge.digest,
            "wording": self.judge.wording_digest(name),
        }
        command = [name, self.components.names, self._settings(), str(self.judge.config.path)]
        return Journal(command, inputs, self.watcher.note, keep=self.judge.settings.cache)
