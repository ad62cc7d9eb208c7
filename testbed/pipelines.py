"""diffusers' real pipeline classes with small random weights, saved as the published ones are."""

import string

import diffusers
import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

CHAT = "{% for message in messages %}<|im_start|>user\n{{ message.content }}<|im_end|>\n{% endfor %}"


def _vae(kind=diffusers.AutoencoderKL, **more):
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
    small = {"block_out_channels": [4] * 4, "layers_per_block": 1, "norm_num_groups": 2}
    return kind(**blocks, **small, mid_block_add_attention=False, **more)


def _clip_tokenizer():
    """One token for each letter, so 75 letters fill it."""
    letters = sorted(ByteLevel.alphabet())
    tokens = ["<|startoftext|>", "<|endoftext|>", *letters, *(f"{letter}</w>" for letter in letters)]
    return transformers.CLIPTokenizer({token: n for n, token in enumerate(tokens)}, [], model_max_length=77)


def save_sdxl(folder):
    """It draws 64×64."""
    torch.manual_seed(0)
    small = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1, "projection_dim": 8}
    clip = transformers.CLIPTextConfig(vocab_size=514, num_hidden_layers=2, bos_token_id=0, eos_token_id=1, **small)
    unet = diffusers.UNet2DConditionModel(
        sample_size=8,
        block_out_channels=(8, 8),
        layers_per_block=1,
        norm_num_groups=2,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        attention_head_dim=2,
        cross_attention_dim=16,
        use_linear_projection=True,
        addition_embed_type="text_time",
        addition_time_embed_dim=2,
        projection_class_embeddings_input_dim=6 * 2 + 8,
    )
    encoders = transformers.CLIPTextModel(clip), transformers.CLIPTextModelWithProjection(clip)
    parts = _vae(), *encoders, _clip_tokenizer(), _clip_tokenizer(), unet, diffusers.EulerDiscreteScheduler()
    diffusers.StableDiffusionXLPipeline(*parts).save_pretrained(folder)
    return folder


def save_klein(folder, is_distilled=True):
    """FLUX.2 klein. Its class fixes the side at 128 latent pixels, so this VAE keeps a picture's size."""
    torch.manual_seed(0)
    vocabulary = {token: n for n, token in enumerate(["<|endoftext|>", *sorted(ByteLevel.alphabet())])}
    tokenizer = transformers.Qwen2Tokenizer(vocabulary, [], chat_template=CHAT)
    small = {"hidden_size": 4, "intermediate_size": 4, "num_attention_heads": 1, "num_key_value_heads": 1}
    qwen = transformers.Qwen3Config(vocab_size=300, num_hidden_layers=27, head_dim=4, **small)  # It reads layer 27.
    transformer = diffusers.Flux2Transformer2DModel(
        in_channels=4,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=8,
        num_attention_heads=1,
        joint_attention_dim=3 * 4,
        axes_dims_rope=(2, 2, 2, 2),
        guidance_embeds=False,
    )
    vae = diffusers.AutoencoderKLFlux2(
        down_block_types=["DownEncoderBlock2D"],
        up_block_types=["UpDecoderBlock2D"],
        block_out_channels=[4],
        layers_per_block=1,
        latent_channels=1,
        norm_num_groups=2,
        mid_block_add_attention=False,
    )
    parts = (
        diffusers.FlowMatchEulerDiscreteScheduler(),
        vae,
        transformers.Qwen3ForCausalLM(qwen),
        tokenizer,
        transformer,
    )
    diffusers.Flux2KleinPipeline(*parts, is_distilled=is_distilled).save_pretrained(folder)
    return folder


def save_pixart(folder):
    """PixArt-Σ at 256×256, its least size."""
    torch.manual_seed(0)
    pieces = [(piece, 0.0) for piece in ("<pad>", "</s>", "<unk>", "▁", *string.ascii_lowercase, *".,:")]
    tokenizer = transformers.T5Tokenizer(pieces, extra_ids=0)
    t5 = transformers.T5Config(vocab_size=len(tokenizer), d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=1)
    transformer = diffusers.PixArtTransformer2DModel(
        num_attention_heads=1,
        attention_head_dim=8,
        num_layers=1,
        cross_attention_dim=8,
        caption_channels=8,
        sample_size=32,
        use_additional_conditions=False,
    )
    parts = tokenizer, transformers.T5EncoderModel(t5), _vae(), transformer, diffusers.DPMSolverMultistepScheduler()
    diffusers.PixArtSigmaPipeline(*parts).save_pretrained(folder)
    return folder


def save_lora(model, folder):
    """A LoRA for a saved pipeline, written as that family's training script writes it."""
    from peft import LoraConfig, get_peft_model, get_peft_model_state_dict

    torch.manual_seed(0)
    pipeline = diffusers.DiffusionPipeline.from_pretrained(model)
    config = LoraConfig(r=2, lora_alpha=2, init_lora_weights=False, target_modules=["to_q", "to_k", "to_v"])
    name = "unet" if "unet" in pipeline.components else "transformer"
    network = pipeline.components[name]
    if hasattr(pipeline, "save_lora_weights"):
        network.add_adapter(config)
        pipeline.save_lora_weights(folder, **{f"{name}_lora_layers": get_peft_model_state_dict(network)})
    else:
        get_peft_model(network, config).save_pretrained(folder)
    return folder
