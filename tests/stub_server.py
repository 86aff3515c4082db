"""Model servers on loopback that speak their documented wire formats, with a made-up model.

    with Vllm() as server:
        Judge(config, url=server.url)

A token is a character, and its id the code point. `server.calls` keeps what was asked.
"""

import json
import random
import socket
import struct
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import log
from typing import Any

RESET = object()
"""A reply that drops the connection."""


@dataclass
class Reply:
    status: int = 200
    body: Any = b""
    headers: dict = field(default_factory=dict)


@dataclass
class Call:
    path: str
    headers: Any
    body: Any

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)


def refuse(status, message, **headers):
    return Reply(status, {"error": {"message": message}}, headers)


def next_token(text, weights=""):
    """Fixed by the text. Digits 0 to 2 share 0.9, and thirty letters the rest."""
    draw = random.Random(weights + text)
    shares = {}
    for tokens, mass in (("012", 0.9), ("abcdefghijklmnopqrstuvwxyz!?.,", 0.1)):
        odds = [0.2 + draw.random() for _ in tokens]
        shares |= {token: mass * odd / sum(odds) for token, odd in zip(tokens, odds, strict=True)}
    return shares


def likeliest(shares, count):
    return sorted(shares, key=shares.get, reverse=True)[:count]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        reply = self.server.stub.answer(Call(self.path, self.headers, json.loads(content or "{}")))
        if reply is RESET:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            return
        reply = reply if isinstance(reply, Reply) else Reply(200, reply)
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in ({"content-length": len(body)} | reply.headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256

    def process_request(self, request, client_address):
        self.stub.connections.append(request)
        super().process_request(request, client_address)

    def handle_error(self, request, client_address):
        pass  # clients hang up


class Stub:
    """`intercept(call)` may answer in the server's place. `shares(text)` is the model."""

    def __init__(self, model="judge-1", *, weights="", shares=None, intercept=None, port=0):
        self.model, self.weights, self.intercept = model, weights, intercept
        self.shares = shares or (lambda text: next_token(text, self.weights))
        self.calls, self.connections = [], []
        self._listener = _Listener(("127.0.0.1", port), _Handler)
        self._listener.stub = self
        self.port = self._listener.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._listener.serve_forever, args=[0.01], daemon=True).start()

    def answer(self, call):
        self.calls.append(call)
        if self.intercept and (reply := self.intercept(call)):
            return reply
        route = call.path.partition("?")[0].removeprefix("/ng-sampling/null").replace("-", "_")
        method = getattr(self, "on" + route.replace("/", "_"), None)
        return method(call.body) if method else refuse(404, "Not Found")

    def asked(self, text):
        return [call for call in self.calls if text in call.text]

    def stop(self):
        self._listener.shutdown()
        self._listener.server_close()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class OpenAI(Stub):
    owner = "system"
    sees_images = False

    def on_v1_models(self, body):
        return {"object": "list", "data": [{"id": self.model, "owned_by": self.owner}]}

    def on_v1_chat_completions(self, body):
        if body["model"] != self.model:
            return refuse(404, f"The model `{body['model']}` does not exist.")
        if body.get("top_logprobs", 0) > 20:
            return refuse(400, "top_logprobs must be at most 20")
        text = self.rendered(body["messages"])
        top = [{"token": t, "logprob": p} for t, p in self.top(text, body, "top_logprobs").items()]
        logprobs = {"content": [{**top[0], "top_logprobs": top}]} if body.get("logprobs") else None
        message = {"role": "assistant", "content": " A reply. "}
        choice = {"message": message, "logprobs": logprobs, "finish_reason": "stop"}
        return {"model": self.model, "choices": [choice], "usage": {"prompt_tokens": len(text)}}

    def rendered(self, messages):
        def text(part):
            return part.get("text") or (part["image_url"]["url"] if self.sees_images else "")

        contents = (message["content"] for message in messages)
        return "".join(c if isinstance(c, str) else "".join(map(text, c)) for c in contents)

    def top(self, text, body, count):
        shares = self.shares(text)
        return {token: log(shares[token]) for token in likeliest(shares, body.get(count, 1))}


class Vllm(OpenAI):
    owner = "vllm"
    takes_token_ids = True
    masks_before_reporting = False

    def on_tokenize(self, body):
        text = body["prompt"] if "prompt" in body else self.rendered(body["messages"])
        return {"count": len(text), "max_model_len": 4096, "tokens": list(map(ord, text))}

    def on_v1_completions(self, body):
        prompt = body["prompt"]
        text = prompt if isinstance(prompt, str) else "".join(map(chr, prompt))
        choice = {"text": "", "logprobs": {"top_logprobs": [self.top(text, body, "logprobs")]}}
        return {"model": self.model, "choices": [choice], "usage": {"prompt_tokens": len(text)}}

    def top(self, text, body, count):
        """The sampled token comes first, whatever its rank."""
        shares = self.shares(text)
        listed = likeliest(shares, body.get(count, 1))
        sampled = [chr(number) for number in body.get("allowed_token_ids", ())] or listed[:1]
        if self.masks_before_reporting and "allowed_token_ids" in body:
            shares, listed = {sampled[0]: 1.0}, []
        if self.takes_token_ids and "logprob_token_ids" in body:
            listed = list(map(chr, body["logprob_token_ids"]))
        name = "token_id:{1}" if body.get("return_tokens_as_token_ids") else "{0}"
        return {
            name.format(token, ord(token[0])): log(shares[token]) if token in shares else -9999.0
            for token in sampled + listed
        }


class LlamaCpp(Stub):
    template = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
    marker = "<__media_first__>"

    def on_v1_models(self, body):
        return {"data": [{"id": self.model, "owned_by": "llamacpp", "meta": {"n_vocab": 999}}]}

    def on_props(self, body):
        return {
            "default_generation_settings": {"n_ctx": 4096},
            "total_slots": 4,
            "chat_template": self.template,
            "modalities": {"vision": True},
            "media_marker": self.marker,
        }

    def on_apply_template(self, body):
        return {"prompt": self.template.format(body["messages"][-1]["content"])}

    def on_tokenize(self, body):
        tokens = [{"id": ord(piece), "piece": piece} for piece in body["content"]]
        return {"tokens": tokens if body.get("with_pieces") else [t["id"] for t in tokens]}

    def on_completion(self, body):
        text = body["prompt"]
        if isinstance(text, dict):
            if text["prompt_string"].count(self.marker) != len(text["multimodal_data"]):
                return refuse(400, "Failed to tokenize prompt")
            text = text["prompt_string"].replace(self.marker, text["multimodal_data"][0])
        shares = self.shares(text)
        biased = [chr(number) for number, _ in body["logit_bias"]]

        def entry(token):
            return {"id": ord(token), "token": token, "logprob": log(shares[token])}

        if body.get("post_sampling_probs"):
            total = sum(shares[token] for token in biased)
            token = {"top_probs": [{"id": ord(t), "prob": shares[t] / total} for t in biased]}
        else:
            top = list(map(entry, likeliest(shares, body["n_probs"])))
            token = entry(biased[0]) | {"top_logprobs": top}
        return {"completion_probabilities": [token], "tokens_evaluated": len(text)}


class SystemOne(Stub):
    def on_v1_models(self, body):
        return {"models": [{"name": self.model, "description": "", "release_date": "2026-01-01"}]}

    def on_v1_systemone(self, body):
        asked = body["questions"].items()
        answers = {name: self.judgment(body["state"], question) for name, question in asked}
        tokens = len(str(body["state"])) + 100 * len(body.get("assets", ()))
        usage = {"input_tokens": tokens, "output_tokens": 0}
        return {"model": self.model, "usage": usage, "answers": answers}

    def judgment(self, state, question):
        draw = random.Random(f"{self.weights}{state}{question}")
        if question["type"] == "noul":
            return {"type": "noul", "noul": round(draw.random(), 2)}
        criteria = question["criteria"]
        labels = criteria if question["type"] == "choice" else map(str, range(len(criteria)))
        odds = {label: draw.random() for label in sorted(labels)}
        shares = {label: round(odd / sum(odds.values()), 2) for label, odd in odds.items()}
        return {"type": question["type"], "confidence": 0.5, "probabilities": shares}
