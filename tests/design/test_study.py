"""Opening a study with its stimuli and catch images."""

import shutil

import pytest
from PIL import Image, ImageCms

import duckrabbit as dr
from duckrabbit.design.study import open_study


def test_a_catch_image_that_a_browser_would_recolour_is_refused(study):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.new("RGB", (28, 28)).save(study / "catch" / "3" / "mine.png", icc_profile=profile)
    with pytest.raises(dr.UserError, match=r"mine.png carries icc_profile"):
        open_study(study)


def test_a_study_can_be_started_before_its_stimuli(tmp_path, stimuli):
    study = dr.init_study("bam-labels", tmp_path / "early")
    with pytest.raises(dr.UserError, match="duckrabbit synth boundary --out"):
        dr.check_study(study)
    shutil.copytree(stimuli, study / "stimuli")
    design = dr.check_study(study)
    assert (design.stimuli, design.trials, design.options) == (6, 10, 10)
