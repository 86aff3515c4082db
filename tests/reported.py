"""Rows and receipts for the tests of the HTML report."""

import random

from tests.judged import SPAM, recorded_receipt, recorded_rows
from typevet.receipts.evolution import evolution_receipt

_WORDS = (
    ["lunch", "mum", "tomorrow", "home", "sorry"],
    ["prize", "claim", "cash", "urgent", "win"],
)


def worded_rows(count):
    """The words give the label away, and the judge half sees it."""
    draw, rows = random.Random(0), []
    for number in range(count):
        label = draw.randrange(2)
        text = f"{' '.join(draw.choices(_WORDS[label], k=5))} {number}"
        stated = draw.uniform(0.01, 0.7) + 0.29 * label
        rows.append({"id": f"r{number}", "text": text, "label": label, "probability": stated})
    return rows


def searched_receipt(instructions="Is it an advert?"):
    """An evolution in which one proposal lost, one was rejected and one won."""
    seed = recorded_receipt(recorded_rows(stated=lambda truth: 0.5))
    evolved = recorded_receipt(
        config={"questions": {"spam": SPAM | {"instructions": instructions}}}
    )
    first, last = (receipt.questions["spam"]["parts"] for receipt in (seed, evolved))
    fates = [
        {
            "fate": "seed",
            "edit": "seed",
            "parent": None,
            "changed": [],
            "score": 0.75,
            "parts": first,
        },
        {"fate": "lost", "reason": "no_better", "score": 0.6},
        {"fate": "rejected", "reason": "too_long", "score": None},
        {"fate": "accepted", "score": 0.85, "parts": last},
    ]
    usual = {"parent": "d0", "edit": "reword", "changed": ["instructions"], "reason": None}
    history = [
        usual | {"step": step, "digest": f"d{step}", "judged_rows": 60 + 20 * step} | fate
        for step, fate in enumerate(fates)
    ]
    details = {"components": ["instructions"], "part_table": {}, "judged_rows": 120}
    details |= {"seed_parts": first, "evolved_parts": last, "history": history}
    return evolution_receipt(seed, evolved, details)
