"""The `typevet` 0.11 package from PyPI on a llama-server. Run it in that package's environment."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
from typevet.adapters.outbound.llama_cpp import LlamaCppCandidateScoringAdapter
from typevet.domain import Choice, Noul

from typevet.runtime import ScoringJudgmentAdapter

job = json.load(sys.stdin)
client = httpx.Client(base_url=job["url"], timeout=300)
kinds = {"noul": Noul, "choice": Choice}
questions = {name: kinds[q.pop("type")](**q) for name, q in job["questions"].items()}
model = client.get("/v1/models").json()["data"][0]["id"]


def tokenize(text):
    return client.post("/tokenize", json={"content": text}).json()["tokens"]


def judge(state):
    try:
        return bool(port.judge(state, questions, model))
    except Exception:
        return False


port = ScoringJudgmentAdapter(
    LlamaCppCandidateScoringAdapter(job["url"]), tokenize_content=tokenize
)
with ThreadPoolExecutor(job["threads"]) as pool:
    print(list(pool.map(judge, job["states"])).count(False))
