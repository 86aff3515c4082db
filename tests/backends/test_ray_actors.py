import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.ray_cluster import local_cluster
from typevet.backends.hub import find_checkpoint
from typevet.errors import BackendError, InputError, JudgmentValidationError
from typevet.runtime.judge import Judge

ROOT = Path(__file__).parents[2]
CONFIG = ROOT / "configs" / "typevet.toml"
LINES = (ROOT / "evals" / "demo" / "refunds.jsonl").read_bytes().splitlines()
STATES = [json.loads(line)["state"] for line in LINES[:80]]
SMALL = {"model": "google/flan-t5-small"}
CAUSAL = {
    "backend": "transformers",
    "model": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "format": "letters-v1",
}


def yes(responses):
    return [reply.raise_for_errors().answers["wants_refund"].noul for reply in responses]


def alone(states, **settings):
    with Judge(CONFIG, cache=False, **settings) as judge:
        return pytest.approx(yes(judge.judge_many(states)), abs=1e-5)


def refusal(kind, **settings):
    with Judge(CONFIG, **SMALL, **settings) as judge, pytest.raises(kind) as refused:
        judge.judge("Hi")
    return str(refused.value)


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_it_is_the_same_judge_so_cached_rows_need_no_cluster(closed_port):
    with Judge(CONFIG, **SMALL) as judge:
        expected, digest = yes(judge.judge_many(STATES[:2])), judge.digest
    with Judge(CONFIG, ray=closed_port, **SMALL) as judge:
        assert (yes(judge.judge_many(STATES[:2])), judge.digest) == (expected, digest)


def test_a_numbered_gpu_is_refused():
    with pytest.raises(InputError, match="hands out the GPUs"):
        Judge(CONFIG, ray="auto", device="cuda:1", **SMALL)


@pytest.fixture(scope="module")
def cluster():
    with local_cluster() as started:
        yield started


def actor_pids(cluster):
    """Of this cluster's scoring actors, by the node that they run on."""
    from ray._private.state import actors

    nodes = {node.node_id: node for node in cluster.worker_nodes}
    alive = [actor for actor in actors().values() if actor["State"] == "ALIVE"]
    return {nodes[actor["Address"]["NodeID"]]: actor["Pid"] for actor in alive}


def once_under_way(action):
    """A progress callback that acts when the first rows are back, while others are in flight."""
    pending = [action]

    def progress(rows):
        if rows and pending:
            pending.pop()()

    return progress


@pytest.mark.heavy
class TestOnACluster:
    def test_a_bad_address_fails_at_once(self, cluster, closed_port):
        assert "Cannot join the Ray cluster" in refusal(BackendError, ray=closed_port)
        for address in ("local", f"ray://{closed_port}", "127.0.0.1:port"):
            assert "HOST:PORT" in refusal(InputError, ray=address)

    def test_the_command_gives_the_single_process_receipt(self, cluster, cli):
        Path("rows.jsonl").write_bytes(b"\n".join([*LINES[:24], '{"state": "请退款"}'.encode()]))
        Path("t5").symlink_to(find_checkpoint(SMALL["model"]).fetch())
        flags = ["judge", "rows.jsonl", "-c", CONFIG, "--model", "t5", "--no-cache", "--json"]
        command = [sys.executable, "-m", "typevet", *flags, "--ray", cluster.address]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 3, done.stderr
        ours, expected = json.loads(done.stdout), json.loads(cli(*flags).out)
        assert ours["digests"] == expected["digests"]
        assert [row["error"] for row in ours["rows"] if "error" in row] == ["unreadable"]
        for row, other in zip(ours["rows"], expected["rows"], strict=True):
            assert row.get("probabilities") == pytest.approx(other.get("probabilities"), abs=1e-5)

    def test_the_transformers_backend(self, cluster):
        with Judge(CONFIG, ray=cluster.address, concurrency=1, cache=False, **CAUSAL) as judge:
            assert yes(judge.judge_many(STATES[:4])) == alone(STATES[:4], **CAUSAL)
            assert len(actor_pids(cluster)) == 1

    def test_a_nodes_refusal_is_the_usual_error(self, cluster):
        settings = {"ray": cluster.address, "format": "controls-v1", "concurrency": 1}
        assert "not one distinct token" in refusal(JudgmentValidationError, **settings)

    def test_killed_actors_and_a_killed_node_change_nothing(self, cluster):
        expected = alone(STATES, **SMALL)

        def kill_actors():
            for pid in actor_pids(cluster).values():
                os.kill(pid, signal.SIGKILL)

        def kill_a_node():
            cluster.remove_node(next(iter(actor_pids(cluster))), allow_graceful=False)

        with Judge(CONFIG, ray=cluster.address, cache=False, **SMALL) as judge:
            for kill in (kill_actors, kill_a_node):
                retries = judge.port.usage.retries
                assert yes(judge.judge_many(STATES, once_under_way(kill))) == expected
                assert judge.port.usage.retries > retries
        assert len(cluster.worker_nodes) == 1
