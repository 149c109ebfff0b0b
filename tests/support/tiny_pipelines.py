"""diffusers pipelines with a few thousand random weights, which need no download."""

import json
import string

import diffusers
import transformers

SMALL = {"block_out_channels": (8, 8), "layers_per_block": 1, "norm_num_groups": 4}
AUTOENCODER = SMALL | {
    "down_block_types": ["DownEncoderBlock2D"] * 2,
    "up_block_types": ["UpDecoderBlock2D"] * 2,
    "latent_channels": 4,
}


def save_components(folder, **components):
    """Write the folder that a pipeline of these components would."""
    index = {"safety_checker": [None, None]}
    for name, component in components.items():
        component.save_pretrained(folder / name)
        index[name] = [type(component).__module__.split(".")[0], type(component).__name__]
    (folder / "model_index.json").write_text(json.dumps(index))
    return folder


def plain_unet(channels, outputs):
    """An unconditional U-Net for states that are 4 high and 6 wide."""
    blocks = {"down_block_types": ["DownBlock2D"] * 2, "up_block_types": ["UpBlock2D"] * 2}
    return diffusers.UNet2DModel((4, 6), channels, outputs, **SMALL, **blocks).eval()


def stable_diffusion_components():
    """Components of Stable Diffusion's form, for 16-pixel images. Each letter is a token."""
    letters = [letter + end for end in ("", "</w>") for letter in string.ascii_lowercase + "35"]
    tokens = {token: n for n, token in enumerate(["<|startoftext|>", "<|endoftext|>", *letters])}
    text_config = transformers.CLIPTextConfig(
        vocab_size=len(tokens),
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=16,
        bos_token_id=0,
        eos_token_id=1,
    )
    return {
        "unet": diffusers.UNet2DConditionModel(
            8,
            down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
            up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
            cross_attention_dim=8,
            attention_head_dim=2,
            **SMALL,
        ).eval(),
        "vae": diffusers.AutoencoderKL(**AUTOENCODER, scaling_factor=0.3).eval(),
        "text_encoder": transformers.CLIPTextModel(text_config).eval(),
        "tokenizer": transformers.CLIPTokenizer(tokens, [], model_max_length=16),
        "scheduler": diffusers.DDIMScheduler(
            beta_schedule="scaled_linear", beta_end=0.012, clip_sample=False, steps_offset=1
        ),
    }


def stable_diffusion_pipeline(components):
    return diffusers.StableDiffusionPipeline(
        **components, safety_checker=None, feature_extractor=None, requires_safety_checker=False
    )
