"""What a training function returns."""

from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path

import yaml

from duckrabbit.core.io.temporary import copy_folder
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.prior import Prior
from duckrabbit.models.io.folder import CARD, read_card
from duckrabbit.models.load import load_model
from duckrabbit.models.load_prior import load_prior


class TrainingResult(dict[str, float]):
    """A dict of a trained model's figures on held-out images, which also leads to the model.

    Like the model's folder, it can be passed as a model, a prior or a surrogate.

    Args:
        figures: The figures, by name. Each training function lists its own.
        folder: The model's folder. If training had no `out`, this is a temporary folder that is
            deleted when Python exits.

    Attributes:
        model: The trained `Classifier` or `Prior`, loaded from the folder on first use.

    Example:
        >>> import numpy as np
        >>> import duckrabbit as dr
        >>> noise = np.random.default_rng(0).random((2, 20, 8, 8)) / 2
        >>> images = {"dark": noise[0], "light": noise[1] + 0.5}
        >>> trained = dr.train_classifier(images, architecture="logistic", effort=0.1)
        >>> trained["accuracy"], trained.model.labels.ids
        (1.0, ('dark', 'light'))
        >>> trained.save("brightness").folder.name
        'brightness'
    """

    def __init__(self, figures: Mapping[str, float], folder: Path) -> None:
        super().__init__(figures)
        self.folder = folder

    def __fspath__(self) -> str:
        return str(self.folder)

    @cached_property
    def model(self) -> Classifier | Prior:
        # A U-Net prior is stored as a diffusers pipeline, which has no card.
        is_prior = not (self.folder / CARD).exists() or read_card(self.folder)["kind"] == "prior"
        return load_prior(self.folder) if is_prior else load_model(self.folder)

    def save(self, out: str | PathLike[str]) -> "TrainingResult":
        """Copy the model to a new folder. This keeps a model that was trained without `out`.

        Args:
            out: The new folder.

        Returns:
            The same figures, with the new folder.
        """
        return TrainingResult(self, copy_folder(self.folder, out))


# YAML writes a subclass of dict as a plain mapping only if it is told to.
for _dumper in (yaml.SafeDumper, yaml.Dumper):
    _dumper.add_representer(TrainingResult, _dumper.represent_dict)
