"""Prompts, and the plain forward pass that the backend must agree with."""

from io import BytesIO

import numpy as np
from PIL import Image

from typevet.prompts.prompt import Message, Prompt
from typevet.questions.media import ImageInput

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOLERANCE = 1e-4


def asking(*parts, system=None, controls=("A", "B", "C"), **more):
    before = (Message("system", (system,)),) if system else ()
    return Prompt((*before, Message("user", parts)), controls, **more)


def picture(colour, size=(96, 96)):
    file = BytesIO()
    Image.new("RGB", size, colour).save(file, "PNG")
    return ImageInput(file.getvalue())


def scores(backend, prompts):
    """As the runner asks for them, without its check on option mass."""
    backend.prepare(prompts)
    found = {}
    for batch in backend.batches(prompts):
        outcomes = backend.score([prompts[at] for at in batch], backend.model)
        found.update(zip(batch, outcomes, strict=True))
    return [found[at] for at in range(len(prompts))]


def plain_pass(model, words, prompt, lead=""):
    """`words` is a tokenizer, or a processor when the model sees images."""
    import torch

    tokenizer = getattr(words, "tokenizer", words)
    turns = [
        {"role": turn.role, "content": turn.text if words is tokenizer else _typed(turn.parts)}
        for turn in prompt.messages
    ]
    text = words.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
    images = [Image.open(BytesIO(image.data)) for image in prompt.media]
    inputs = words(
        text=[text + prompt.answer_prefix],
        add_special_tokens=False,
        return_tensors="pt",
        **({"images": [images]} if images else {}),
    )
    with torch.inference_mode():
        logprobs = model(**inputs, use_cache=False).logits[0, -1].float().log_softmax(-1)
    controls = [tokenizer.encode(lead + c, add_special_tokens=False) for c in prompt.controls]
    return [logprobs[token].item() for (token,) in controls]


def _typed(parts):
    return [{"type": "text", "text": p} if isinstance(p, str) else {"type": "image"} for p in parts]


def assert_plain(backend, model, words, prompts, lead=""):
    """Returns the outcomes, having checked their log-probabilities."""
    outcomes = scores(backend, prompts)
    for prompt, outcome in zip(prompts, outcomes, strict=True):
        expected = plain_pass(model, words, prompt, lead)
        np.testing.assert_allclose(outcome.logprobs, expected, rtol=0, atol=TOLERANCE)
    return outcomes
