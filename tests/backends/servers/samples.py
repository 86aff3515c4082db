import io

from PIL import Image

from typevet import ImageInput, Judge

SPAM = {"questions": {"spam": {"type": "noul", "instructions": "Is this spam?"}}}
TEAM = {
    "questions": {
        "team": {"type": "choice", "instructions": "Who?", "criteria": ["post", "sales", "tech"]}
    }
}


def rows(count):
    return [f"row {number}." for number in range(count)]


def judged(server, states, config=SPAM, **settings):
    """For each state, its one answer or its one error."""
    with Judge(config, **{"url": getattr(server, "url", server), **settings}) as judge:
        responses = judge.judge_many(states)
    return [outcome for r in responses for outcome in (r.answers | r.errors).values()]


def picture(colour, kind="PNG"):
    content = io.BytesIO()
    Image.new("RGB", (64, 64), colour).save(content, kind)
    return ImageInput(content.getvalue(), f"image/{kind.lower()}")


def on_rows(reply):
    """An intercept that leaves the start-up calls alone."""
    return lambda call: (reply(call) if callable(reply) else reply) if "row " in call.text else None
