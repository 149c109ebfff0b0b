"""diffusers pipelines as priors, against diffusers' own arithmetic."""

import json
import shutil
import string

import diffusers
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

import duckrabbit as dr
from duckrabbit.models.device_wrapper import move_prior
from duckrabbit.models.load_prior import load_prior, prior_shape
from duckrabbit.models.training.optim import seeded

SMALL = {"block_out_channels": (8, 8), "layers_per_block": 1, "norm_num_groups": 4}
CODER = SMALL | {
    "down_block_types": ["DownEncoderBlock2D"] * 2,
    "up_block_types": ["UpDecoderBlock2D"] * 2,
    "latent_channels": 4,
}


def save(folder, **parts):
    for name, part in parts.items():
        part.save_pretrained(folder / name)
    index = {n: [type(p).__module__.split(".")[0], type(p).__name__] for n, p in parts.items()}
    (folder / "model_index.json").write_text(json.dumps(index | {"safety_checker": [None, None]}))
    return folder


def plain_unet(channels, outputs):
    blocks = {"down_block_types": ["DownBlock2D"] * 2, "up_block_types": ["UpBlock2D"] * 2}
    return diffusers.UNet2DModel((4, 6), channels, outputs, **SMALL, **blocks).eval()


@pytest.fixture(scope="module")
def stable(tmp_path_factory):
    """The parts and the folder of a pipeline of Stable Diffusion's form, with random weights."""
    letters = [letter + end for end in ("", "</w>") for letter in string.ascii_lowercase + "35"]
    words = {word: n for n, word in enumerate(["<|startoftext|>", "<|endoftext|>", *letters])}
    text = transformers.CLIPTextConfig(
        vocab_size=len(words),
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=16,
        bos_token_id=0,
        eos_token_id=1,
    )
    with seeded(0):
        parts = {
            "unet": diffusers.UNet2DConditionModel(
                8,
                down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
                up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
                cross_attention_dim=8,
                attention_head_dim=2,
                **SMALL,
            ).eval(),
            "vae": diffusers.AutoencoderKL(**CODER, scaling_factor=0.3).eval(),
            "text_encoder": transformers.CLIPTextModel(text).eval(),
            "tokenizer": transformers.CLIPTokenizer(words, [], model_max_length=16),
            "scheduler": diffusers.DDIMScheduler(
                beta_schedule="scaled_linear", beta_end=0.012, clip_sample=False, steps_offset=1
            ),
        }
    return parts, save(tmp_path_factory.mktemp("stable"), **parts)


@pytest.mark.parametrize(
    ("prediction", "betas", "outputs"),
    [("epsilon", "linear", 6), ("v_prediction", "squaredcos_cap_v2", 3), ("sample", "sigmoid", 3)],
)
@torch.no_grad()
def test_the_clean_estimate_is_the_schedulers_own(tmp_path, prediction, betas, outputs):
    scheduler = diffusers.DDPMScheduler(400, beta_schedule=betas, prediction_type=prediction)
    unet, state, time = plain_unet(3, outputs), torch.randn(2, 3, 4, 6), torch.tensor([0.3])
    prior = load_prior(save(tmp_path, unet=unet, scheduler=scheduler))
    step = int(prior.timestep(time))
    assert float(scheduler.alphas_cumprod[step]) == pytest.approx(0.794, abs=0.005)  # cos²(0.15π)
    theirs = scheduler.step(unet(state, step).sample[:, :3], step, state).pred_original_sample
    assert torch.allclose(prior.denoise(state, time), theirs, atol=1e-4)


@torch.no_grad()
def test_a_prompted_latent_step_gives_the_image_that_stable_diffusion_does(stable):
    parts, folder = stable
    prior, state, prompts = load_prior(folder), torch.randn(3, 4, 8, 8), ["a cat", "dog", "a cat"]
    pipeline = diffusers.StableDiffusionPipeline(
        **parts, safety_checker=None, feature_extractor=None, requires_safety_checker=False
    )
    # Its one step, from time step 1 to "-999", ends on ᾱ = 1 and so on the clean estimate.
    theirs = pipeline(
        prompts, num_inference_steps=1, guidance_scale=90, latents=state, output_type="pt"
    )
    rows, time = torch.tensor([1, 2]), prior.times[1:2]
    ours, unprompted = (
        prior.decode(prior.prompted(prompts, weight)(state[rows], time, rows)) for weight in (90, 0)
    )
    assert torch.allclose(ours, theirs.images[rows], atol=1e-4)
    assert not torch.allclose(ours, unprompted, atol=1e-2)
    code = parts["vae"].encode(2 * ours - 1).latent_dist.mean
    assert torch.allclose(prior.encode(ours), 0.3 * code, atol=1e-4)


@pytest.mark.parametrize("name", ["vqvae", "vae"])
def test_gradients_pass_through_other_autoencoders(tmp_path, name):
    tiny = {f"{end}coder_block_out_channels": (8, 8) for end in ("en", "de")}
    tiny |= {f"num_{end}coder_blocks": (1, 1) for end in ("en", "de")}
    coder = diffusers.VQModel(**CODER) if name == "vqvae" else diffusers.AutoencoderTiny(**tiny)
    save(tmp_path, unet=plain_unet(4, 4), scheduler=diffusers.DDPMScheduler(), **{name: coder})
    prior = load_prior(tmp_path)
    state = prior.encode(torch.rand(1, 3, 8, 12)).requires_grad_()
    pixels = prior.decode(prior.denoise(state, torch.tensor([0.2])))
    assert pixels.shape[1:] == prior_shape(tmp_path) == (3, 8, 12)
    assert torch.autograd.grad(pixels.sum(), state)[0].any()


def test_a_prior_on_another_device_is_called_as_on_the_cpu(stable, gpu):
    def step(prior):
        pixels = torch.linspace(0, 1, 2 * 3 * 16 * 16).view(2, 3, 16, 16).requires_grad_()
        time, denoise = torch.tensor([0.3]), prior.prompted(["a", "b"], 2.0)
        made = prior.decode(denoise(prior.encode(pixels), time, torch.arange(2)))
        return made, torch.autograd.grad(made.sum(), pixels)[0], prior.alpha_bar(time)

    prior = load_prior(stable[1])
    here = step(prior)
    move_prior(prior, torch.device("meta"))
    torch.testing.assert_close(step(prior), here, atol=1e-3, rtol=1e-3)
    assert len(gpu.images) > 20


def test_a_set_has_the_priors_size_and_records_its_prompt(stable, tmp_path, run):
    (tmp_path / "near").mkdir()
    Image.new("L", (40, 30), 90).save(tmp_path / "near/grey.png")
    common = ("--prior", stable[1], "--targets", "3:5", "--threshold", 0, "--steps", 2)
    for out, more in {
        "plain": ("--count", 1),
        "asked": ("--count", 1, "--prompt", "{a} or {b}"),
        "spelt": ("--count", 1, "--prompt", "3 or 5"),
        "held": ("--images", "near"),
    }.items():
        assert run("synth", "boundary", *common, *more, "--out", out).exit_code == 0
    plain, asked, spelt, held = (
        dr.open_set(tmp_path / n) for n in ("plain", "asked", "spelt", "held")
    )
    assert dr.verify_set(held.folder).images().shape == (1, 16, 16, 3)
    assert (asked.images() == spelt.images()).all()
    assert (asked.images() != plain.images()).any()
    assert asked.info["settings"]["prompt"] == "{a} or {b}"
    assert asked.info["acceptance"]["surrogate"] is None
    long = run("synth", "boundary", *common, "--prompt", "a" * 20, "--out", "new")
    assert (long.exit_code, "Shorten it" in long.output) == (2, True)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        (
            "model_index.json",
            {"text_encoder_2": ["transformers", "CLIPTextModel"]},
            "its text_encoder_2",
        ),
        ("model_index.json", {"unet": ["my_code", "MyUNet"]}, "a MyUNet as its unet"),
        ("model_index.json", {"scheduler": ["diffusers", "ScoreSdeVeScheduler"]}, "ScoreSde"),
        ("model_index.json", {"tokenizer": [None, None]}, "has no tokenizer"),
        ("unet/config.json", {"in_channels": 9}, "an image or a mask"),
        ("unet/config.json", {"num_class_embeds": 10}, "other than a prompt"),
        ("unet/config.json", {"sample_size": None}, "does not state its sizes"),
        ("scheduler/scheduler_config.json", {"prediction_type": "flow_prediction"}, "type 'flow"),
    ],
)
def test_what_would_be_sampled_wrongly_is_refused(stable, tmp_path, file, change, message):
    path = shutil.copytree(stable[1], tmp_path / "prior") / file
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(dr.UserError, match=message):
        load_prior(tmp_path / "prior")


def test_weights_must_be_whole_and_never_pickled(tmp_path):
    unet, file = plain_unet(3, 3), tmp_path / "unet/diffusion_pytorch_model.safetensors"
    save(tmp_path, unet=unet, scheduler=diffusers.DDPMScheduler())
    save_file({k: v.clone() for k, v in load_file(file).items() if k != "conv_in.bias"}, file)
    with pytest.raises(dr.UserError, match=r"no weights for conv_in\.bias"):
        load_prior(tmp_path)
    file.unlink()
    unet.save_pretrained(tmp_path / "unet", safe_serialization=False)
    with pytest.raises(dr.UserError, match="in safetensors files"):
        load_prior(tmp_path)


@torch.no_grad()
def test_a_prior_from_the_hub_removes_noise():
    prior, time = load_prior("google/ddpm-cifar10-32"), torch.tensor([0.2])
    pixels = torch.linspace(0.2, 0.8, 32).expand(1, 3, 32, 32)
    signal = prior.alpha_bar(time)
    with seeded(0):
        noisy = signal.sqrt() * prior.encode(pixels) + (1 - signal).sqrt() * torch.randn(3, 32, 32)
    assert (prior.decode(prior.denoise(noisy, time)) - pixels).square().mean().sqrt() < 0.03
