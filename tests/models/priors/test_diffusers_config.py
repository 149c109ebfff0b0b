import json
import shutil

import pytest
from tiny_pipelines import save_components, stable_diffusion_components

import duckrabbit as dr
from duckrabbit.models.load_prior import load_prior


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_components(tmp_path_factory.mktemp("stable"), **stable_diffusion_components())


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
def test_what_would_be_sampled_wrongly_is_refused(folder, tmp_path, file, change, message):
    path = shutil.copytree(folder, tmp_path / "prior") / file
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(dr.UserError, match=message):
        load_prior(tmp_path / "prior")
