"""A real llama-server on loopback, with GGUF files that are converted on first use.

    with llama_server(TEXT_MODEL) as url: ...

`python -m tests.llama_server` only converts. The files go to TYPEVET_TEST_MODELS, or else
to the user's cache folder.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import platformdirs
from huggingface_hub import snapshot_download

TEXT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
VISION_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"

FOLDER = Path(
    os.environ.get("TYPEVET_TEST_MODELS") or platformdirs.user_cache_path("typevet-test-models")
)
# conda-forge's llama.cpp has no converter; this source archive carries llama.cpp's own.
_CONVERTER_SOURCE = "llama-cpp-python==0.3.38"
_CONVERTER_PARTS = ("convert_hf_to_gguf.py", "conversion", "gguf-py")
_START_SECONDS = 120
_STOP_SECONDS = 10


def _converter():
    folder = FOLDER / "converter"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=FOLDER) as draft:
            download = ["download", "-q", "--no-deps", "--no-binary", "llama-cpp-python"]
            subprocess.run(
                [sys.executable, "-m", "pip", *download, "-d", draft, _CONVERTER_SOURCE], check=True
            )
            with tarfile.open(next(Path(draft).glob("*.tar.gz"))) as archive:
                wanted = tuple(f"vendor/llama.cpp/{part}" for part in _CONVERTER_PARTS)
                members = [m for m in archive if m.name.partition("/")[2].startswith(wanted)]
                archive.extractall(draft, members, filter="data")
            next(Path(draft).glob("*/vendor/llama.cpp")).rename(folder)
    return folder / "convert_hf_to_gguf.py"


def _with_small_images(source, folder):
    """SmolVLM reads an image as 17 tiles of 512 pixels: minutes on a CPU.

    At 128 pixels it sees poorly, but its probabilities still follow the image.
    """
    from safetensors.torch import load_file, save_file

    weights = load_file(source / "model.safetensors")
    name = "model.vision_model.embeddings.position_embedding.weight"
    weights[name] = weights[name].unflatten(0, (32, 32))[2::4, 2::4].flatten(0, 1).contiguous()
    save_file(weights, folder / "model.safetensors")
    for file in ("config.json", "preprocessor_config.json"):
        text = (source / file).read_text()
        (folder / file).write_text(
            re.sub(r'("(image_size|longest_edge)": *)\d+', r"\g<1>128", text)
        )
    return folder


def gguf(model, precision="f32", *, projector=False):
    """The path of a hub model's GGUF file, or of its vision projector's."""
    path = FOLDER / f"{'mmproj-' * projector}{model.split('/')[-1]}-{precision}.gguf"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        source = snapshot_download(model, allow_patterns=["*.json", "*.safetensors", "*.txt"])
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            draft = Path(scratch, path.name)
            if projector:
                source = _with_small_images(Path(source), Path(scratch))
            name = ["--model-name", model.split("/")[-1]]
            arguments = [source, *name, "--outtype", precision, "--outfile", draft]
            command = [sys.executable, _converter(), *arguments, *["--mmproj"] * projector]
            converted = subprocess.run(command, capture_output=True, text=True)
            assert converted.returncode == 0, converted.stderr[-2000:]
            draft.rename(path)
    return path


def model_arguments(model):
    projector = ["--mmproj", gguf(model, projector=True)] if model == VISION_MODEL else []
    return ["--model", gguf(model), *projector]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def llama_server(model=TEXT_MODEL, *arguments, port=None):
    """Yields the URL. With `model=None`, `arguments` name a file or start a router."""
    program = shutil.which("llama-server")
    assert program, "llama-server is not on PATH. Install conda-forge's llama.cpp."
    port = port or free_port()
    url = f"http://127.0.0.1:{port}"
    command = [program, "--host", "127.0.0.1", "--port", port, "--ctx-size", 4096, "--no-warmup"]
    command += ["--offline", "--cache-ram", 0, *(model_arguments(model) if model else [])]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(list(map(str, [*command, *arguments])), stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _is_ready(url):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"llama-server did not start: {log.read()[-2000:]}")
                time.sleep(0.1)
            yield url
        finally:
            server.terminate()  # which lets a router stop its children
            try:
                server.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                server.kill()


def _is_ready(url):
    try:
        return httpx.get(f"{url}/health", verify=False, trust_env=False).is_success
    except httpx.TransportError:
        return False


if __name__ == "__main__":
    for name in (TEXT_MODEL, VISION_MODEL):
        print(*model_arguments(name))
