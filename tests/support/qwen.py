"""Qwen, Gemma and Llama models with their real architectures and processors, tiny and with random weights."""

import json
from pathlib import Path

from tests.support.tiny import SHORT_PAIRS

TOKENS = {
    "image_token": "<|IMAGE|>",
    "video_token": "<|VIDEO|>",
    "audio_token": "<|AUDIO|>",
    "vision_bos_token": "<|vision_bos|>",
    "vision_eos_token": "<|vision_eos|>",
    "audio_bos_token": "<|audio_bos|>",
    "audio_eos_token": "<|audio_eos|>",
}
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{% if m.content is string %}{{ m.content }}{% else %}"
    "{% for p in m.content %}{% if p.type == 'text' %}{{ p.text }}{% else %}"
    "{% set edge = 'audio' if p.type == 'audio' else 'vision' %}"
    "<|{{ edge }}_bos|><|{{ p.type | upper }}|><|{{ edge }}_eos|>{% endif %}{% endfor %}{% endif %}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
VISION = {
    "depth": 2,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_heads": 2,
    "out_hidden_size": 32,
    "fullatt_block_indexes": [1],
}


def profile(base, **probes):
    """The settings of `flex-vl-7b` that fit a CPU. A random model is at chance, so the gate will block it."""
    made = {
        "student": {"model": str(base)},
        "teacher": {"model": "rules"},
        "judge": {"decoding": {"max_new_tokens": 4, "temperature": 0}, "media": {"image_edge": 56, "video_frames": 2}},
        "distill": {"prompts": {"source": "generated:scenes", "limit": 12}},
        "curate": {"rows": 8, **SHORT_PAIRS},
        "train": {"learning_rate": 1e-3, "embeddings": True, "betas": [0.9, 0.95], "weight_decay": 1e-4, "warmup": 0},
        "evaluate": {
            "suites": {"images": {"source": "generated:images", "limit": 40}},
            "probes": {name: {"source": f"generated:{kind}", "limit": 40} for name, kind in probes.items()},
        },
        "gate": {"policy": "params/few.yaml"},
    }
    Path("params").mkdir(exist_ok=True)
    Path("params/few.yaml").write_text("min_clusters: 10")
    Path("params/laptop.yaml").write_text(json.dumps(made))


def _parts():
    import torch
    import transformers
    from tokenizers.pre_tokenizers import ByteLevel

    torch.manual_seed(0)
    vocabulary = {symbol: n for n, symbol in enumerate(sorted(ByteLevel.alphabet()))}
    tokenizer = transformers.Qwen2Tokenizer(
        vocabulary, [], eos_token="<|im_end|>", bos_token="<|im_start|>", extra_special_tokens=TOKENS
    )
    small = {"size": {"shortest_edge": 28 * 28, "longest_edge": 56 * 56}}
    parts = {
        "image_processor": transformers.Qwen2VLImageProcessor(**small),
        "video_processor": transformers.Qwen2VLVideoProcessor(**small),
        "tokenizer": tokenizer,
        "chat_template": TEMPLATE,
    }
    text = {"vocab_size": len(tokenizer), "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
    text |= {"num_attention_heads": 2, "num_key_value_heads": 1, "max_position_embeddings": 4096}
    text |= {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3]}}
    text |= {"eos_token_id": tokenizer.eos_token_id, "bos_token_id": None, "pad_token_id": tokenizer.pad_token_id}
    return parts, text, {name.removesuffix("_token"): tokenizer.convert_tokens_to_ids(t) for name, t in TOKENS.items()}


def build_vl(folder):
    import transformers

    parts, text, ids = _parts()
    config = transformers.Qwen2_5_VLConfig(
        text_config=text,
        vision_config=VISION,
        image_token_id=ids["image"],
        video_token_id=ids["video"],
        vision_start_token_id=ids["vision_bos"],
        vision_end_token_id=ids["vision_eos"],
    )
    # In shards, as the real one is.
    transformers.Qwen2_5_VLForConditionalGeneration(config).save_pretrained(folder, max_shard_size="200KB")
    transformers.Qwen2_5_VLProcessor(**parts).save_pretrained(folder)


def build_vl3(folder):
    """Qwen3-VL, whose tower feeds the decoder's first layers too."""
    import transformers

    _build_qwen3(folder, transformers.Qwen3VLConfig, {}, {"deepstack_visual_indexes": [0]})


def build_qwen35(folder):
    """Qwen3.5. Three of its four layers are recurrent, and are named `linear_attn`."""
    import transformers

    recurrent = {"linear_key_head_dim": 16, "linear_value_head_dim": 16}
    recurrent |= {"linear_num_key_heads": 1, "linear_num_value_heads": 2}
    rotary = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [1, 1, 0], "partial_rotary_factor": 0.25}
    _build_qwen3(
        folder, transformers.Qwen3_5Config, recurrent | {"num_hidden_layers": 4, "rope_parameters": rotary}, {}
    )


def _build_qwen3(folder, config_class, more_text, more_vision):
    import transformers

    parts, text, ids = _parts()
    tokenizer = parts["tokenizer"]
    tokenizer.vision_start_token, tokenizer.vision_end_token = TOKENS["vision_bos_token"], TOKENS["vision_eos_token"]
    tokenizer.init_kwargs |= {"vision_start_token": TOKENS["vision_bos_token"]}
    tokenizer.init_kwargs |= {"vision_end_token": TOKENS["vision_eos_token"]}
    size = {"shortest_edge": 2 * 28 * 28, "longest_edge": 4 * 56 * 56}
    parts["video_processor"] = transformers.Qwen3VLVideoProcessor(size=size, patch_size=14)
    vision = {name: size for name, size in VISION.items() if name != "fullatt_block_indexes"}
    config = config_class(
        text_config=text | {"head_dim": 16} | more_text,
        vision_config=vision | {"patch_size": 14, "num_position_embeddings": 16} | more_vision,
        image_token_id=ids["image"],
        video_token_id=ids["video"],
        vision_start_token_id=ids["vision_bos"],
        vision_end_token_id=ids["vision_eos"],
    )
    transformers.AutoModelForMultimodalLM.from_config(config).save_pretrained(folder)
    transformers.Qwen3VLProcessor(**parts).save_pretrained(folder)


def build_omni(folder):
    import torch
    import transformers
    from safetensors.torch import load_file, save_file

    parts, text, ids = _parts()
    audio = {"d_model": 32, "encoder_layers": 1, "encoder_attention_heads": 2, "encoder_ffn_dim": 32, "output_dim": 32}
    thinker = {"text_config": text, "vision_config": VISION, "audio_config": audio}
    thinker |= {f"{kind}_token_index": ids[kind] for kind in ("image", "video", "audio")}
    thinker |= {"audio_start_token_id": ids["audio_bos"], "audio_end_token_id": ids["audio_eos"]}
    thinker |= {"vision_start_token_id": ids["vision_bos"], "vision_end_token_id": ids["vision_eos"]}
    config = transformers.Qwen2_5OmniConfig(thinker_config=thinker, enable_audio_output=False)
    transformers.Qwen2_5OmniForConditionalGeneration(config).save_pretrained(folder)
    # The talker is never run, so one tensor and the speakers' file stand for it.
    weights = load_file(folder / "model.safetensors") | {"talker.model.norm.weight": torch.ones(32)}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    torch.save({}, folder / "spk_dict.pt")
    sounds = transformers.WhisperFeatureExtractor(feature_size=128)
    transformers.Qwen2_5OmniProcessor(**parts, feature_extractor=sounds).save_pretrained(folder)


def build_omni3(folder):
    """Qwen3-Omni. Its files hold each expert apart, and transformers joins them as it loads."""
    import transformers

    parts, text, ids = _parts()
    text |= {"num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 16}
    audio = {"d_model": 32, "encoder_layers": 1, "encoder_attention_heads": 2, "encoder_ffn_dim": 32, "output_dim": 32}
    vision = {name: size for name, size in VISION.items() if name != "fullatt_block_indexes"}
    thinker = {
        "text_config": text,
        "vision_config": vision | {"patch_size": 14, "deepstack_visual_indexes": [0], "num_position_embeddings": 16},
        "audio_config": audio | {"downsample_hidden_size": 8},
        **{f"{kind}_token_id": ids[kind] for kind in ("image", "video", "audio")},
        "audio_start_token_id": ids["audio_bos"],
        "vision_start_token_id": ids["vision_bos"],
    }
    config = transformers.Qwen3OmniMoeConfig(thinker_config=thinker, enable_audio_output=False)
    transformers.Qwen3OmniMoeForConditionalGeneration(config).save_pretrained(folder)
    sounds = transformers.WhisperFeatureExtractor(feature_size=128)
    transformers.Qwen3OmniMoeProcessor(**parts, feature_extractor=sounds).save_pretrained(folder)


def build_gemma(folder):
    """Gemma 4, as its larger sizes come: with no audio tower, but with the family's audio extractor."""
    import torch
    import transformers
    from tokenizers.pre_tokenizers import ByteLevel

    torch.manual_seed(0)
    named = {"image_token": "<|image|>", "boi_token": "<|image>", "eoi_token": "<image|>"}
    named |= {"audio_token": "<|audio|>", "boa_token": "<|audio>", "eoa_token": "<audio|>", "turn_token": "<|turn>"}
    vocabulary = {symbol: n for n, symbol in enumerate(sorted(ByteLevel.alphabet()))}
    tokenizer = transformers.Qwen2Tokenizer(vocabulary, [], eos_token="<turn|>", extra_special_tokens=named)
    template = (
        "{% for m in messages %}<|turn>{{ m.role }}\n{% if m.content is string %}{{ m.content }}{% else %}"
        "{% for p in m.content %}{{ p.text if p.type == 'text' else '<|' + p.type + '|>' }}{% endfor %}{% endif %}"
        "<turn|>\n{% endfor %}{% if add_generation_prompt %}<|turn>assistant\n{% endif %}"
    )
    processor = transformers.Gemma4Processor(
        feature_extractor=transformers.Gemma4AudioFeatureExtractor(),
        image_processor=transformers.Gemma4ImageProcessor(max_soft_tokens=70),
        video_processor=transformers.Gemma4VideoProcessor(),
        tokenizer=tokenizer,
        chat_template=template,
    )
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_key_value_heads": 2}
    sizes |= {"num_hidden_layers": 2, "head_dim": 16}
    text = {
        "vocab_size": len(tokenizer),
        "vocab_size_per_layer_input": len(tokenizer),
        "hidden_size_per_layer_input": 8,
    }
    text |= {"pad_token_id": tokenizer.pad_token_id, "eos_token_id": tokenizer.eos_token_id}
    ids = {f"{kind}_token_id": getattr(processor, f"{kind}_token_id") for kind in ("image", "video", "audio")}
    config = transformers.Gemma4Config(text_config=sizes | text, vision_config=sizes, audio_config=None, **ids)
    transformers.Gemma4ForConditionalGeneration(config).save_pretrained(folder)
    processor.save_pretrained(folder)


def build_llama(folder, **sizes):
    """A text model, as Mol-LLaMA's backbone is."""
    import transformers

    parts, text, _ = _parts()
    del text["rope_parameters"]
    transformers.LlamaForCausalLM(transformers.LlamaConfig(**text | sizes)).save_pretrained(folder)
    parts["tokenizer"].chat_template = TEMPLATE
    parts["tokenizer"].save_pretrained(folder)


def tensors(folder):
    from safetensors.torch import load_file

    return {name: tensor for path in Path(folder).glob("*.safetensors") for name, tensor in load_file(path).items()}
