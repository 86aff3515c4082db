"""`typevet evolve` with its defaults, on each config: held-out figures and whole-process time.

    python evals/bench/evolve_quality.py OUTPUT_FOLDER CONFIG...

The time means something only with an empty TYPEVET_CACHE_DIR.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

folder, *configs = map(Path, sys.argv[1:])
for config in configs:
    path, started = folder / f"{config.parent.name}.json", time.monotonic()
    command = ["evolve", "-c", config, "--components", "instructions,criteria", "-o", path]
    subprocess.run([sys.executable, "-m", "typevet", *command], check=True, stdout=sys.stderr)
    receipt = json.loads(path.read_text(encoding="utf-8"))
    cells = [config.parent.name, f"{receipt['judged_rows']:,}"]
    for view in (receipt["views"]["raw"], receipt["views"]["calibrated"]):
        seed, evolved = (view["held_out"][arm]["brier"] for arm in ("seed", "evolved"))
        gain, (low, high) = view["gain"]["reward"], view["gain"]["interval"]
        cells += [f"{seed:.3f} → {evolved:.3f}", f"{gain:+.4f} ({low:+.4f}, {high:+.4f})"]
    cells += [receipt["verdict"], f"{time.monotonic() - started:.0f} s"]
    print(f"| {' | '.join(cells)} |", flush=True)
