"""The batch adapter through which gepa-adk's engine runs the search."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gepa_adk import AsyncGEPAEngine, Candidate, EvaluationBatch, EvolutionConfig, StopReason

from typevet.errors import RowError
from typevet.evolution.components import Components, Wording, wording_id
from typevet.evolution.guards import Guards
from typevet.evolution.portfolio import Portfolio
from typevet.evolution.proposers.protocol import Proposer, Unusable
from typevet.evolution.racing import Track
from typevet.evolution.trials import OutOfBudget, Trials

_MOST_PROPOSALS = 100_000
_REJECTIONS_IN_A_ROW = 40


@dataclass
class Search:
    """Racing has no hook in the engine, so it happens inside `propose_new_texts`.

    The engine sees the validation rows as one instance, whose score is the seed's reward plus
    each winner's measured gain. Losers never reach `evaluate`: the validator turns them away.
    """

    components: Components
    trials: Trials
    track: Track
    guards: Guards
    portfolio: Portfolio
    on_best: Callable[[float], None] = lambda reward: None
    history: list[dict[str, Any]] = field(default_factory=list)
    stopped: str | None = None
    _scores: dict[str, float] = field(default_factory=dict)
    _champions: list[Wording] = field(default_factory=list)

    def run(self) -> Wording:
        seed = self.components.seed
        reward = self._scores[wording_id(seed)] = self.track.reward(seed)
        self._record(None, seed, "seed", "seed", None, reward)
        # The engine warns of each loser that the validator turns away, which here is routine.
        logging.getLogger("gepa_adk.engine.async_engine").setLevel(logging.ERROR)
        engine: AsyncGEPAEngine[Any, Any, Any] = AsyncGEPAEngine(
            adapter=self,
            config=EvolutionConfig(
                max_iterations=_MOST_PROPOSALS,
                patience=0,
                acceptance_metric="mean",
                min_improvement_threshold=0.0,
                stop_callbacks=[lambda state: self.stopped is not None],
                proposal_validator=self._turn_away_losers,
            ),
            initial_candidate=Candidate(
                components={name: seed[name] for name in self.components.names}
            ),
            batch=[self.track.rows],
            component_selector=self,
        )
        # Nothing here waits on an event loop, so one step runs the engine to its end. That keeps
        # Ctrl-C immediate, and works inside a notebook's running loop.
        try:
            engine.run().send(None)
        except StopIteration as finished:
            if finished.value.stop_reason is StopReason.KEYBOARD_INTERRUPT:
                raise KeyboardInterrupt from None
            best = {**seed, **finished.value.evolved_components}
            self.components.check_frozen(best)
            return self._confirmed(best)
        raise RuntimeError("gepa-adk's engine waited on an event loop")

    async def select_components(
        self, components: list[str], iteration: int, candidate_idx: int
    ) -> list[str]:
        """All of them: each proposer picks the parts that its edit touches."""
        return components

    async def evaluate(
        self, batch: list[Any], candidate: dict[str, str], capture_traces: bool = False
    ) -> EvaluationBatch[Any, Any]:
        score = self._scores[wording_id({**self.components.seed, **candidate})]
        return EvaluationBatch(outputs=[None], scores=[score], trajectories=[{}])

    async def make_reflective_dataset(
        self, candidate: dict[str, str], eval_batch: Any, components_to_update: list[str]
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        """Empty, because proposers ask `Evidence` for train rows only when they need them."""
        return {}

    async def propose_new_texts(
        self, candidate: dict[str, str], reflective_dataset: Any, components_to_update: list[str]
    ) -> dict[str, str]:
        parent = {**self.components.seed, **candidate}
        try:
            for proposer in self.portfolio.ranked():
                self.trials.require(0)
                if (child := self._try(proposer, parent)) is not None:
                    return {name: child.get(name, "") for name in components_to_update}
            self.stopped = "no_more_edits"
        except OutOfBudget as spent:
            self.stopped = spent.args[0]
        return candidate

    def _turn_away_losers(self, component: str, text: str) -> str | None:
        return None if self.history[-1]["fate"] == "accepted" and not self.stopped else "lost"

    def _try(self, proposer: Proposer, parent: Wording) -> Wording | None:
        reward = None
        try:
            child = self.portfolio.child(proposer, parent)
            if child is None:
                return None
            reason = self.guards.objection(parent, child)
        except Unusable as unusable:
            reason, child = unusable.args[0], {**parent, **unusable.args[1]}
        fate = "rejected"
        if reason is None:
            try:
                result = self.track.race(parent, child)
            except RowError as error:
                reason = f"row_error:{error.code}"
            except OutOfBudget as spent:
                self._record(parent, child, proposer.name, "lost", spent.args[0], None)
                raise
            else:
                fate, reason = ("accepted", None) if result.won else ("lost", "no_better")
                reward = result.reward
                if result.won:
                    self._scores[wording_id(child)] = self._scores[wording_id(parent)] + result.gain
        self.portfolio.learn(proposer, fate == "accepted")
        self._record(parent, child, proposer.name, fate, reason, reward)
        recent = self.history[-_REJECTIONS_IN_A_ROW:]
        if all(entry["fate"] == "rejected" for entry in recent):
            self.stopped = "no_more_edits"
        return child

    def _record(
        self,
        parent: Wording | None,
        child: Wording,
        edit: str,
        fate: str,
        reason: str | None,
        reward: float | None,
    ) -> None:
        entry: dict[str, Any] = {
            "step": len(self.history),
            "digest": wording_id(child),
            "parent": None if parent is None else wording_id(parent),
            "edit": edit,
            "changed": [] if parent is None else self.components.changed(parent, child),
            "fate": fate,
            "reason": reason,
            "judged_rows": self.trials.spent,
            "score": reward,
        }
        if fate in ("seed", "accepted") and reward is not None:
            entry["parts"] = dict(child)
            self._champions.append(child)
            self.on_best(reward)
        self.history.append(entry)

    def _confirmed(self, best: Wording) -> Wording:
        """An early win rests on a sample, so the last winner must also lead on every row."""
        self.trials.answerable(best, self.track.rows)
        rewards: dict[str, tuple[float, Wording]] = {}
        for wording in self._champions:
            if not self.trials.unjudged(wording, self.track.rows):
                try:
                    rewards[wording_id(wording)] = (self.track.reward(wording), wording)
                except RowError:
                    continue
        for entry in self.history:
            if "parts" in entry and entry["digest"] in rewards:
                entry["score"] = rewards[entry["digest"]][0]
        return max(rewards.values(), key=lambda scored: scored[0])[1]
