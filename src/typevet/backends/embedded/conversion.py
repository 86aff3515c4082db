"""`python -m ... SOURCE TARGET` writes T5 safetensors as a CTranslate2 model, without torch."""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import deserialize

type Weights = dict[str, NDArray[np.float32]]

_ACTIVATIONS = {"gated-gelu": "GELUTanh", "gated-silu": "SWISH", "relu": "RELU"}


def convert(source: Path, target: Path) -> None:
    from ctranslate2 import specs

    config = json.loads((source / "config.json").read_bytes())
    weights = _read_weights(source)
    feed_forward = config.get("feed_forward_proj", "relu")
    spec = specs.TransformerSpec.from_config(
        (config["num_layers"], config.get("num_decoder_layers") or config["num_layers"]),
        config["num_heads"],
        activation=getattr(specs.Activation, _ACTIVATIONS[feed_forward]),
        ffn_glu=feed_forward.startswith("gated"),
        relative_attention_bias=True,
        rms_norm=True,
    )
    embeddings = weights["shared.weight"]
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = embeddings
    for side in ("encoder", "decoder"):
        _fill_stack(getattr(spec, side), side, weights, config)
    spec.decoder.projection.weight = weights.get("lm_head.weight", embeddings)
    if config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True)):
        spec.decoder.scale_outputs = config["d_model"] ** -0.5
    # The engine takes tokens by name. Naming each by its id keeps one vocabulary: the tokenizer's.
    vocabulary = [str(token) for token in range(len(embeddings))]
    spec.register_source_vocabulary(vocabulary)
    spec.register_target_vocabulary(vocabulary)
    spec.config.bos_token = spec.config.decoder_start_token = "0"
    spec.config.eos_token, spec.config.unk_token = "1", "2"
    spec.config.layer_norm_epsilon = config.get("layer_norm_epsilon", 1e-6)
    spec.validate()
    spec.optimize()
    spec.save(str(target))
    shutil.copyfile(source / "tokenizer.json", target / "tokenizer.json")
    for file in target.iterdir():
        with file.open("r+b") as written:
            os.fsync(written.fileno())


def _read_weights(source: Path) -> Weights:
    index = source / "model.safetensors.index.json"
    shards = {"model.safetensors"}
    if index.exists() and not (source / "model.safetensors").exists():
        shards = set(json.loads(index.read_bytes())["weight_map"].values())
    return {
        name: _as_float32(tensor)
        for shard in shards
        for name, tensor in deserialize((source / shard).read_bytes())  # type: ignore[no-untyped-call]
    }


def _as_float32(tensor: dict[str, Any]) -> NDArray[np.float32]:
    stored = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}[tensor["dtype"]]
    values = np.frombuffer(tensor["data"], stored).reshape(tensor["shape"])
    if tensor["dtype"] == "BF16":  # the top half of a float32, for which NumPy has no type
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32, copy=False)


def _fill_stack(stack: Any, side: str, weights: Weights, config: dict[str, Any]) -> None:
    def take(module: str, *names: str) -> NDArray[np.float32]:
        return np.concatenate([weights.pop(f"{side}.{module}.{name}.weight") for name in names])

    stack.scale_embeddings = False
    stack.layer_norm.gamma = weights[f"{side}.final_layer_norm.weight"]
    position_bias = take("block.0.layer.0.SelfAttention", "relative_attention_bias")
    for depth, layer in enumerate(stack.layer):
        own = layer.self_attention
        own.relative_attention_bias = position_bias
        own.relative_attention_max_distance = np.int32(
            config.get("relative_attention_max_distance", 128)
        )
        attentions = [(own, "SelfAttention", ["qkv", "o"])]
        if side == "decoder":
            attentions.append((layer.attention, "EncDecAttention", ["q", "kv", "o"]))
        for place, (attention, kind, fused) in enumerate(attentions):
            module = f"block.{depth}.layer.{place}"
            attention.queries_scale = 1.0
            attention.layer_norm.gamma = take(module, "layer_norm")
            for linear, names in zip(attention.linear, fused, strict=True):
                linear.weight = take(f"{module}.{kind}", *names)
        module, ffn = f"block.{depth}.layer.{len(attentions)}", layer.ffn
        ffn.layer_norm.gamma = take(module, "layer_norm")
        ffn.linear_1.weight = take(module, "DenseReluDense.wo")
        if hasattr(ffn, "linear_0_noact"):
            ffn.linear_0.weight = take(module, "DenseReluDense.wi_0")
            ffn.linear_0_noact.weight = take(module, "DenseReluDense.wi_1")
        else:
            ffn.linear_0.weight = take(module, "DenseReluDense.wi")


if __name__ == "__main__":
    sys.modules["torch"] = None  # type: ignore[assignment]  # specs would spend seconds on it
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
