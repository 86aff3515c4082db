"""Rows about two topics, and a made-up judge that reads them well only when given a hint."""

import random

from typevet import Judge, evolve_wording
from typevet.testing import FakeScoringPort

QUESTION = {
    "type": "noul",
    "instructions": "Is this message urgent?",
    "criteria": {"true": "It is urgent.", "false": "It can wait."},
}
CONFIG = {"questions": {"urgent": QUESTION}}
TOPICS = (("lunch", "holiday", "photos"), ("outage", "breach", "crash"), ("invoice", "fee", "tax"))
_FILLER = ("today", "team", "office", "again", "morning", "update", "news", "thanks", "soon")


def make_rows(count=240, labels=("0", "1"), seed=0):
    draw, rows = random.Random(seed), []
    for number in range(count):
        label = draw.randrange(len(labels))
        words = [*draw.sample(_FILLER, 7), draw.choice(TOPICS[label]), f"n{number}"]
        split = ("train", "validation", "held_out")[number % 3]
        rows.append({"state": " ".join(words), "gold": labels[label], "split": split})
    return rows


def wording_of(prompt):
    return prompt.text.replace(prompt.state, "")


def names_a_topic(wording):
    return any(word in wording for word in TOPICS[1])


def reader(hinted=names_a_topic):
    """Noise fixed by the prompt, plus a pull to the row's topic when the wording is `hinted`."""

    def reply(prompt):
        draw = random.Random(prompt.text)
        odds = [0.5 + draw.random() for _ in prompt.controls]
        if hinted(wording_of(prompt)):
            topic = next(
                at for at, words in enumerate(TOPICS) if set(words) & set(prompt.state.split())
            )
            odds[topic] *= 8
        return [odd / sum(odds) for odd in odds]

    return reply


def evolve(rows=None, config=CONFIG, *, port=None, cache=False, **options):
    options = {"components": "instructions,criteria", "budget": 600} | options
    port = port or FakeScoringPort(reader())
    with Judge(config, port=port, format="letters-v1", cache=cache) as judge:
        return evolve_wording(make_rows() if rows is None else rows, judge=judge, **options)


class ScriptedChat:
    """Gives its replies in turn, and then the last one for good."""

    model = "scripted"

    def __init__(self, *replies, finished=True):
        self.replies, self.finished, self.requests = replies, finished, []

    def complete(self, system, user, **sampling):
        self.requests.append(user)
        return self.replies[min(len(self.requests), len(self.replies)) - 1], self.finished
