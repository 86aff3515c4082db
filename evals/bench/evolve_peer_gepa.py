"""gepa.optimize in its own environment. evolve_peers.py starts it, and answers its calls."""

import json
import sys
from itertools import groupby
from types import SimpleNamespace

import gepa

HOST, sys.stdout = sys.stdout, sys.stderr


def ask(*call):
    print(json.dumps(call), file=HOST, flush=True)
    return json.loads(sys.stdin.readline() or "null")


class Adapter:
    fruitless = 0

    def evaluate(self, batch, candidate, capture_traces=False):
        scores = []
        for split, rows in groupby(batch, key=lambda row: row[0]):
            scores += ask("rewards", candidate, split, [position for _, position in rows])
        traces = [{}] * len(batch) if capture_traces else None
        return gepa.EvaluationBatch(outputs=scores, scores=scores, trajectories=traces)

    def make_reflective_dataset(self, candidate, eval_batch, components_to_update):
        return {name: [{}] for name in components_to_update}

    def propose_new_texts(self, candidate, reflective_dataset, components_to_update):
        child = ask("propose", candidate)
        self.fruitless += child is None
        return child or candidate


adapter = Adapter()
result = gepa.optimize(
    trainset=[("train", position) for position in range(int(sys.argv[2]))],
    valset=[("validation", position) for position in range(int(sys.argv[3]))],
    adapter=adapter,
    stop_callbacks=lambda state: ask("spent") or adapter.fruitless > 50,
    logger=SimpleNamespace(log=lambda message: None),
    **json.loads(sys.argv[1]),
)
ask("best", result.best_candidate)
