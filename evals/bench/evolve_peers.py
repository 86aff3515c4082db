"""typevet's search beside gepa.optimize and gepa-adk's evolve(): same judge, proposers and splits.

    python evals/bench/evolve_peers.py GEPA_PYTHON SET_FOLDER... [--seeds 3] [--budget 2000]

GEPA_PYTHON is the interpreter of an environment that holds gepa. Every arm counts its own
distinct pairs of wording and row, whatever the shared answer cache already holds.
"""

import argparse
import json
import subprocess
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from evolve_peer_adk import plain_evolve

from typevet import Judge, evolve_wording, load_config
from typevet.evolution.components import Components
from typevet.evolution.evidence import Evidence, train_looks
from typevet.evolution.guards import Guards
from typevet.evolution.planning import Plan
from typevet.evolution.portfolio import Portfolio
from typevet.evolution.proposers.builtin import builtin_proposers
from typevet.evolution.trials import Trials
from typevet.metrics.scores import row_loss

COMPONENTS = "instructions,criteria"
TUNED = {"reflection_minibatch_size": 32, "candidate_selection_strategy": "current_best"}
LEAN = TUNED | {"reflection_minibatch_size": 16}
LEAN_VALIDATION_ROWS = 100


class Arena:
    """What a peer gets: rewards for the rows that it names, and typevet's own proposers."""

    def __init__(self, judge, budget, seed, validation_rows):
        plan = Plan.of(None, judge.config, None, budget, "raw", print)
        self.splits = replace(plan.splits, validation=plan.splits.validation[:validation_rows])
        self.budget, name = budget, plan.name
        question, parts = judge.config.questions[name], judge.text_parts[name]
        components = Components.named(COMPONENTS, question, parts, judge.format_name)
        self.seed_wording = dict(components.seed)
        # A peer may overshoot its budget. That is counted, and never cut short.
        self.trials = Trials(judge, name, components, budget=10**9)
        train = self.splits.train
        states = [row.state for row in train]
        look = train_looks(self.trials, train, reserve=0)
        evidence = Evidence(components, states, self.trials.gold(train), look)
        self._guards = Guards(components, states)
        self._portfolio = Portfolio(builtin_proposers(), evidence, seed)
        self._last = None

    def rewards(self, wording, split, positions=None):
        rows = getattr(self.splits, split)
        rows = rows if positions is None else [rows[position] for position in positions]
        shares = self.trials.probabilities(wording, rows)
        return (1 - row_loss(shares, self.trials.gold(rows), self.trials.kind)).tolist()

    def propose(self, parent):
        self._learn()
        for proposer in self._portfolio.ranked():
            child = self._portfolio.child(proposer, parent)
            if child and not self._guards.objection(parent, child):
                self._last = proposer, parent, child
                return dict(child)
        return None

    def _learn(self):
        """The last proposal paid if the peer took it to validation and it led its parent there."""
        if self._last:
            proposer, parent, child = self._last
            won = not self.trials.unjudged(child, self.splits.validation) and (
                fmean(self.rewards(child, "validation")) > fmean(self.rewards(parent, "validation"))
            )
            self._portfolio.learn(proposer, won)
        self._last = None


def gepa_optimize(arena, seed, python, options):
    sizes = arena.splits.sizes()
    start = {"seed_candidate": arena.seed_wording, "seed": seed, **options}
    script = Path(__file__).with_name("evolve_peer_gepa.py")
    command = [python, script, json.dumps(start), str(sizes["train"]), str(sizes["validation"])]
    answers = {
        "rewards": arena.rewards,
        "propose": arena.propose,
        "spent": lambda: arena.trials.spent >= arena.budget,
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as peer:
        for call, *arguments in map(json.loads, peer.stdout):
            if call == "best":
                return arguments[0]
            print(json.dumps(answers[call](*arguments)), file=peer.stdin, flush=True)
    raise SystemExit("gepa ended without a result")


def arms(judge, budget, seed, python):
    """Each arm's name, judged rows and held-out gain in reward."""
    for name, rows in (("typevet, half the budget", budget // 2), ("typevet", budget)):
        receipt = evolve_wording(
            judge=judge, components=COMPONENTS, budget=rows, objective="raw", seed=seed
        ).receipt
        yield name, receipt["judged_rows"], receipt["gain"]["reward"]
    peers = [
        ("gepa, defaults", {}, None),
        ("gepa, tuned", TUNED, None),
        ("gepa, tuned, short validation", LEAN, LEAN_VALIDATION_ROWS),
        ("gepa-adk evolve()", None, None),
    ]
    for name, options, validation_rows in peers:
        arena = Arena(judge, budget, seed, validation_rows)
        if options is None:
            best = plain_evolve(arena, seed)
        else:
            best = gepa_optimize(arena, seed, python, options)
        spent = arena.trials.spent
        after, before = (fmean(arena.rewards(w, "held_out")) for w in (best, arena.seed_wording))
        yield name, spent, after - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gepa_python")
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--budget", type=int, default=2000)
    options = parser.parse_args()
    for folder in options.sets:
        results = {}
        with Judge(load_config(folder / "typevet.toml")) as judge:
            for seed in range(options.seeds):
                for name, rows, gain in arms(judge, options.budget, seed, options.gepa_python):
                    print(
                        f"{folder.name} seed {seed}: {name}: {rows} rows, {gain:+.4f}", flush=True
                    )
                    results.setdefault(name, []).append((rows, gain))
        for name, runs in results.items():
            rows, gains = zip(*runs, strict=True)
            gain = f"{fmean(gains):.4f} ({min(gains):.4f} to {max(gains):.4f})"
            print(f"| {folder.name} | {name} | {fmean(rows):,.0f} | {gain} |", flush=True)


if __name__ == "__main__":
    main()
