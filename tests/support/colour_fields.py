"""Training images that any network learns in a few steps: noisy fields of one colour a class."""

import numpy as np
from PIL import Image

COLOURS = {"red": (170, 60, 60), "green": (60, 170, 60), "bleu clair": (60, 60, 170)}


def colour_fields(labels=COLOURS, each=10, seed=0):
    """Return {label: images}. The images are 10 pixels high and 14 wide."""
    random = np.random.default_rng(seed)
    return {
        label: (COLOURS[label] + random.integers(-60, 60, (each, 10, 14, 3))).astype(np.uint8)
        for label in labels
    }


def write_classes(folder, images_by_label):
    """Write each image as LABEL/POSITION.png, and return the folder."""
    for label, images in images_by_label.items():
        (folder / label).mkdir(parents=True)
        for number, image in enumerate(images):
            Image.fromarray(image).save(folder / label / f"{number}.png")
    return folder


def stored_weights(folder):
    """Return the bytes of a trained model's weights."""
    return next(folder.rglob("*.safetensors")).read_bytes()
