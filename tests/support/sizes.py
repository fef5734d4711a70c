"""The configurations of the GPU profiles' models, at their real sizes and with no weights."""

import transformers

from flexjudge.params.load import load_params

QWEN = {"vocab_size": 152064, "hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28}
QWEN |= {"num_attention_heads": 28, "num_key_value_heads": 4}
QWEN_VISION = {"depth": 32, "hidden_size": 1280, "intermediate_size": 3420, "num_heads": 16, "out_hidden_size": 3584}
QWEN_AUDIO = {"d_model": 1280, "encoder_attention_heads": 20, "encoder_ffn_dim": 5120, "output_dim": 3584}
LLAMA = {"vocab_size": 128256, "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32}
LLAMA |= {"num_attention_heads": 32, "num_key_value_heads": 8}

CONFIGS = {
    "nuojohnchen/JudgeLRM-7B": lambda: transformers.Qwen2Config(**QWEN),
    "Qwen/Qwen2.5-VL-7B-Instruct": lambda: transformers.Qwen2_5_VLConfig(text_config=QWEN, vision_config=QWEN_VISION),
    "Qwen/Qwen2.5-Omni-7B": lambda: transformers.Qwen2_5OmniConfig(
        thinker_config={"text_config": QWEN, "vision_config": QWEN_VISION, "audio_config": QWEN_AUDIO}
    ),
    "meta-llama/Llama-3.1-8B-Instruct": lambda: transformers.LlamaConfig(**LLAMA),
}
ARCHITECTURES = {
    "nuojohnchen/JudgeLRM-7B": "Qwen2ForCausalLM",
    "Qwen/Qwen2.5-VL-7B-Instruct": "Qwen2_5_VLForConditionalGeneration",
    "Qwen/Qwen2.5-Omni-7B": "Qwen2_5OmniModel",
    "meta-llama/Llama-3.1-8B-Instruct": "LlamaForCausalLM",
}
GPU_PROFILES = ("flex-vl-7b", "flex-omni-7b", "flex-mol-llama")


def models_of_the_gpu_profiles():
    profiles = [load_params(name) for name in GPU_PROFILES]
    return sorted({role.model for params in profiles for role in (params.teacher, params.student)})
