"""The peer of embedded_speed.py: a plain transformers script, run by its own interpreter."""

import json
import sys
from pathlib import Path

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

job, output, size, order = json.loads(Path(sys.argv[1]).read_bytes()), *sys.argv[2:]
tokenizer = AutoTokenizer.from_pretrained(job["folder"])
model = AutoModelForSeq2SeqLM.from_pretrained(job["folder"], dtype=torch.float32).eval()
controls = [tokenizer.encode(control)[0] for control in job["controls"]]
prompts = list(job["prompts"].items())
if order == "sorted":
    prompts.sort(key=lambda prompt: len(tokenizer.encode(prompt[1])))

probabilities = {}
with torch.inference_mode():
    for start in range(0, len(prompts), int(size)):
        ids, texts = zip(*prompts[start : start + int(size)], strict=True)
        inputs = tokenizer(list(texts), padding=True, return_tensors="pt")
        first = torch.zeros((len(texts), 1), dtype=torch.long)
        logits = model(**inputs, decoder_input_ids=first, use_cache=False).logits[:, 0]
        probabilities.update(zip(ids, logits[:, controls].softmax(-1).tolist(), strict=True))
Path(output).write_text(json.dumps(probabilities))
