import hashlib
import io
import socket
import threading
import time
from contextlib import ExitStack, contextmanager

import httpx
import pytest
import uvicorn
from PIL import Image

from typevet.runtime.judge import Judge
from typevet.server import create_app
from typevet.testing import FakeScoringPort

QUESTIONS = {
    "late": {"type": "noul", "instructions": "Is it late?", "criteria": {"true": "Overdue."}},
    "team": {
        "type": "choice",
        "instructions": "Whose?",
        "criteria": {"post": "", "sales": "Buys."},
    },
    "mood": {"type": "score", "instructions": "Anger?", "criteria": ["low", "mid", "high"]},
}


def by_content(prompt):
    """Any change to a prompt's text or images changes its answer."""
    digest = hashlib.shake_128(repr(prompt.cache_key()).encode()).digest(len(prompt.controls))
    return [(byte + 1) / (sum(digest) + len(digest)) for byte in digest]


@contextmanager
def _running(app):
    config = uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(10)


@pytest.fixture
def stack():
    with ExitStack() as opened:
        yield opened


@pytest.fixture
def listen(stack):
    """Runs an ASGI app on a free loopback port, and returns its URL."""
    return lambda app: stack.enter_context(_running(app))


@pytest.fixture
def questions():
    return QUESTIONS


@pytest.fixture
def served(stack, listen):
    """Serves a judge, and returns a client that also has its `url`, `judge` and fake `port`."""

    def start(reply=by_content, config=None, judge=None, sees_images=True, **settings):
        port = FakeScoringPort(reply, sees_images=sees_images)
        config = {"questions": QUESTIONS} if config is None else config
        judge = stack.enter_context(judge or Judge(config, port=port, cache=False))
        url = listen(create_app(judge, **settings))
        port.prompts.clear()
        client = stack.enter_context(
            httpx.Client(base_url=url, verify=False, trust_env=False, timeout=60)
        )
        client.url, client.judge, client.port = url, judge, port
        client.ask = lambda **body: client.post("/v1/systemone", json=body)
        return client

    return start


@pytest.fixture
def png():
    content = io.BytesIO()
    Image.new("RGB", (64, 64), "red").save(content, "PNG")
    return content.getvalue()


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline, "this never came true"
            time.sleep(0.005)

    return wait
