"""What a user would run in place of typevet. `transformers_speed.py` starts it."""

import json
import sys
import time
from pathlib import Path

import torch


def plain_loop(job, size):
    """The same prompts in batches of like length, with logits at the last position only."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(job["folder"], padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(job["folder"], dtype=torch.float32)

    @torch.inference_mode()
    def run(rows):
        prompts = [prompt for row in rows for prompt in row["prompts"]]
        texts = [
            tokenizer.apply_chat_template(p["turns"], add_generation_prompt=True, tokenize=False)
            for p in prompts
        ]
        lengths = [len(ids) for ids in tokenizer(texts).input_ids]
        order = sorted(range(len(texts)), key=lengths.__getitem__)
        found = {}
        for start in range(0, len(order), size):
            batch = order[start : start + size]
            inputs = tokenizer([texts[at] for at in batch], padding=True, return_tensors="pt")
            positions = (inputs.attention_mask.cumsum(-1) - 1).clamp(min=0)
            output = model(**inputs, position_ids=positions, use_cache=False, logits_to_keep=1)
            for at, logits in zip(batch, output.logits[:, -1], strict=True):
                controls = tokenizer.convert_tokens_to_ids(prompts[at]["controls"])
                found[at] = logits[controls].softmax(-1).tolist()
        return [found[at] for at in range(len(texts))], sum(lengths)

    return run


def anyjev(job, size):
    """Its fastest level: one prompt for each question, in its own wording."""
    from anyjev import Decider, Question
    from anyjev.backends.hf import HFBackend

    backend = HFBackend(job["folder"], device="cpu", dtype="float32", batch_size=size)
    decider = Decider(backend, level="raw")
    questions = [
        Question.noul(q["text"]) if q["noul"] else Question.choice(q["text"], q["options"])
        for q in job["questions"]
    ]

    def run(rows):
        for question in questions:
            decider.decide_batch([row["state"] for row in rows], question)
        return None, None

    return run


if __name__ == "__main__":
    path, name, size = sys.argv[1:]
    job = json.loads(Path(path).read_bytes())
    run = {"plain": plain_loop, "anyjev": anyjev}[name](job, int(size))
    run([job["warm_up"]])
    start = time.perf_counter()
    probabilities, tokens = run(job["rows"])
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "tokens": tokens, "probabilities": probabilities}))
