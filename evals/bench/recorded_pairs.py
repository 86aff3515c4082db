"""Write published pairs out as rows, judge them with `--backend recorded`, and compare figures.

    python evals/bench/recorded_pairs.py FOLDER

Each JSON file in FOLDER has `pairs` (record_id, label, seed, evolved) and published `metrics`.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

CONFIG = '[questions.scam]\ntype = "noul"\ninstructions = "Is this message a scam?"\n'
TOLERANCE = 1e-9


def judged(pairs, arm):
    rows = ({"id": p["record_id"], "label": p["label"], "probability": p[arm]} for p in pairs)
    command = [sys.executable, "-m", "typevet", "judge", "-", "--backend", "recorded", "--json"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "typevet.toml").write_text(CONFIG)
        lines = "\n".join(map(json.dumps, rows)).encode()
        done = subprocess.run(command, input=lines, cwd=folder, capture_output=True, check=True)
    return json.loads(done.stdout)["metrics"]["scam"]


if __name__ == "__main__":
    gaps = []
    for path in sorted(Path(sys.argv[1]).glob("*.json")):
        published = json.loads(path.read_text())
        for arm, figures in published["metrics"].items():
            ours = judged(published["pairs"], arm)
            for name in sorted(figures.keys() - {"positives", "rows"}):
                gaps.append(abs(ours[name] - figures[name]))
                print(f"{path.stem} {arm} {name}: {ours[name]:.9f}, off by {gaps[-1]:.1e}")
    print(f"Largest gap of {len(gaps)} figures: {max(gaps):.1e}")
    sys.exit(max(gaps) > TOLERANCE)
