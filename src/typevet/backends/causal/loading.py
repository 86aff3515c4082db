"""From a model's folder to its encoder and network, running no code and no pickle from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import orjson
import torch
import transformers
from transformers.utils import logging

from typevet.backends.causal.encoding import Encoder
from typevet.backends.causal.network import Network, memory_errors
from typevet.backends.hub import Checkpoint
from typevet.errors import InputError, TypevetError

_SAFE = {"trust_remote_code": False, "local_files_only": True}

_loaded: WeakValueDictionary[tuple[Checkpoint, str, str], Network] = WeakValueDictionary()
"""A judge and a reflector on one model share its weights."""


def load_encoder(folder: Path, name: str) -> Encoder:
    with _loading(name):
        config = _config(folder, name)
        processor = None
        if _sees_images(config) and any(folder.glob("*processor_config.json")):
            processor = transformers.AutoProcessor.from_pretrained(folder, **_SAFE)
            tokenizer = processor.tokenizer
        else:
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **_SAFE)
        if not getattr(tokenizer, "is_fast", False) or not tokenizer.tokenize("text"):
            raise InputError(f"The model {name} has no tokenizer.json that transformers can use.")
        return Encoder(tokenizer, processor, config.get_text_config(decoder=True))


def load_network(folder: Path, checkpoint: Checkpoint, precision: str, device: str) -> Network:
    key = (checkpoint, precision, _chosen_device(device))
    network = _loaded.get(key)
    if network is None:
        with _loading(checkpoint.name), memory_errors():
            model = _model(folder, checkpoint.name, getattr(torch, precision))
            network = _loaded[key] = Network(model.to(key[2]).eval())
    return network


def _config(folder: Path, name: str) -> Any:
    stated = orjson.loads((folder / "config.json").read_bytes())
    if stated.get("model_type") not in transformers.CONFIG_MAPPING:
        raise InputError(
            f"transformers {transformers.__version__} does not know the architecture of {name}, "
            "and typevet runs no code that comes with a model. Upgrade transformers, or serve "
            "the model and use --url."
        )
    config = transformers.AutoConfig.from_pretrained(folder, **_SAFE)
    if config.is_encoder_decoder:
        raise InputError(f"{name} is not a causal model. For FLAN-T5, use --backend embedded.")
    # A config can name kernels, which are code on the hub.
    config._attn_implementation = config._experts_implementation = None
    return config


def _sees_images(config: Any) -> bool:
    return type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING


def _model(folder: Path, name: str, dtype: torch.dtype) -> Any:
    config = _config(folder, name)
    # use_safetensors does not cover the files that an index or the config points to.
    files = {getattr(config, "transformers_weights", None) or ".safetensors"}
    for index in folder.glob("*.safetensors.index.json"):
        files.update(orjson.loads(index.read_bytes())["weight_map"].values())
    if not any(folder.glob("*.safetensors")) or not all(f.endswith(".safetensors") for f in files):
        raise InputError(f"The weights of {name} are not safetensors, and typevet loads no pickle.")
    kind = "AutoModelForImageTextToText" if _sees_images(config) else "AutoModelForCausalLM"
    model, report = getattr(transformers, kind).from_pretrained(
        folder, config=config, dtype=dtype, use_safetensors=True, output_loading_info=True, **_SAFE
    )
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"The files of {name} lack {len(missing)} weights, such as {missing[0]}.")
    return model


def _chosen_device(device: str) -> str:
    present = {
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    if device == "auto":
        return next(kind for kind, count in present.items() if count)
    kind, _, number = device.partition(":")
    if int(number or 0) >= present[kind]:
        raise InputError(f"Torch finds no device {device} here. Try --device auto.")
    return device


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Keeps transformers' bars and advice off the terminal, and turns its errors into ours."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except TypevetError:
        raise
    except Exception as error:  # broken files surface as a dozen types, from four libraries
        reason = " ".join(str(error).split()).partition(". ")[0][:300].rstrip(".")
        raise InputError(f"Cannot load {name}: {reason or type(error).__name__}.") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
