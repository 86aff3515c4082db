"""Chat models with random weights and a token for each byte, saved as a user's folder would be."""

import torch
import transformers
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers

transformers.utils.logging.disable_progress_bar()

SPECIAL = ["<pad>", "<s>", "<|im_end|>", "<|im_start|>", "<image>", "<boi>", "<eoi>", "<video>"]
IDS = {token: number for number, token in enumerate(SPECIAL)}
VOCABULARY = 288
WINDOW = 24

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if m.content is string %}{{ m.content }}{% else %}{% for part in m.content %}"
    "{{ part.text if part.type == 'text' else 'IMAGE' }}{% endfor %}{% endif %}"
    "<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

_SMALL = {
    "vocab_size": VOCABULARY,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 1024,
    "initializer_range": 0.2,  # large enough that every earlier token moves the answer
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
_EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 16}
_DELTA_NET = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
_MAMBA2 = {"mamba_n_heads": 8, "mamba_d_head": 8, "mamba_d_state": 8, "mamba_chunk_size": 16}
_MIXED = {"layer_types": ["sliding_attention", "full_attention"]}
_OWN = {
    "gemma3_text": _MIXED,
    "gemma4_text": {
        "num_hidden_layers": 4,
        "layer_types": _MIXED["layer_types"] * 2,
        "num_kv_shared_layers": 2,
        "global_head_dim": 16,
        "vocab_size_per_layer_input": VOCABULARY,
        "hidden_size_per_layer_input": 8,
    },
    "olmo3": _MIXED,
    "cohere2": _MIXED,
    "gpt_oss": {"num_local_experts": 4, **_EXPERTS},
    "mixtral": {"num_local_experts": 4},
    "qwen2_moe": {"num_experts": 4, "shared_expert_intermediate_size": 16, **_EXPERTS},
    "qwen3_moe": {"num_experts": 4, **_EXPERTS},
    "llama4_text": {"num_local_experts": 2, "intermediate_size_mlp": 48},
    "mamba": {"state_size": 8},
    "mamba2": {"num_heads": 8, "n_groups": 1, "state_size": 8, "chunk_size": 16},
    "rwkv": {"attention_hidden_size": 32},
    "recurrent_gemma": {"block_types": ["recurrent", "attention"], "lru_width": 32},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 1},
    "granitemoehybrid": {"layer_types": ["mamba", "attention"], "num_local_experts": 2, **_MAMBA2},
    "falcon_h1": {"mamba_d_ssm": 64, **_MAMBA2},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "qwen3_5_text": _DELTA_NET,
}


def tokenizer(template=CHATML, ordinary=(), normalizer=None, **named):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    vocabulary = {token: number for number, token in enumerate([*SPECIAL, *alphabet])}
    core = Tokenizer(models.BPE(vocabulary, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    if normalizer:
        core.normalizer = normalizer
    core.add_special_tokens(SPECIAL)
    core.add_tokens([AddedToken(token, normalized=True) for token in ordinary])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core,
        chat_template=template,
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="<|im_end|>",
        extra_special_tokens=named or None,
    )


def text_config(kind, **changes):
    return transformers.AutoConfig.for_model(kind, **_SMALL | _OWN.get(kind, {}) | changes)


def save_text_model(folder, kind="llama", words=None, **changes):
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(text_config(kind, **changes)).eval()
    words = words or tokenizer()
    model.save_pretrained(folder)
    words.save_pretrained(folder)
    return model, words


def save_vision_model(folder, kind):
    torch.manual_seed(0)
    config, processor = {"gemma3": _gemma3, "qwen3_5": _qwen3_5}[kind]()
    model = transformers.AutoModelForImageTextToText.from_config(config).eval()
    for name, weight in model.named_parameters():
        if "mm_input_projection" in name:  # starts at zero, which would blind the model
            torch.nn.init.normal_(weight)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


def _gemma3():
    """An image's tokens see each other in both directions."""
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    config = transformers.Gemma3Config(
        text_config=text_config("gemma3_text", sliding_window=WINDOW),
        vision_config=vision | {"num_attention_heads": 2, "image_size": 32, "patch_size": 8},
        mm_tokens_per_image=4,
        image_token_index=IDS["<image>"],
        boi_token_index=IDS["<boi>"],
        eoi_token_index=IDS["<eoi>"],
    )
    return config, transformers.Gemma3Processor(
        image_processor=transformers.Gemma3ImageProcessor(size={"height": 32, "width": 32}),
        tokenizer=tokenizer(image_token="<image>", boi_token="<boi>", eoi_token="<eoi>"),
        chat_template=CHATML.replace("IMAGE", "<boi>"),
        image_seq_length=4,
    )


def _qwen3_5():
    """Recurrent layers, and positions that an image shifts by an amount kept outside the cache."""
    rope = {"rope_type": "default", "rope_theta": 100.0, "partial_rotary_factor": 1.0}
    vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
    config = transformers.Qwen3_5Config(
        text_config=text_config(
            "qwen3_5_text", rope_parameters=rope | {"mrope_section": [2, 1, 1]}
        ),
        vision_config=vision | {"out_hidden_size": 32, "num_position_embeddings": 16},
        image_token_id=IDS["<image>"],
        video_token_id=IDS["<video>"],
        vision_start_token_id=IDS["<boi>"],
        vision_end_token_id=IDS["<eoi>"],
    )
    size = {"shortest_edge": 64**2, "longest_edge": 160**2}
    return config, transformers.Qwen3VLProcessor(
        image_processor=transformers.Qwen2VLImageProcessor(patch_size=16, size=size),
        video_processor=transformers.Qwen3VLVideoProcessor(),
        tokenizer=tokenizer(
            image_token="<image>",
            video_token="<video>",
            vision_start_token="<boi>",
            vision_end_token="<eoi>",
        ),
        chat_template=CHATML.replace("IMAGE", "<boi><image><eoi>"),
    )
