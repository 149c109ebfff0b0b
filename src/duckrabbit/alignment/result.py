"""`Alignment`: the results and the models in a folder that `align` wrote."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from torch import nn

from duckrabbit.alignment.data.filter import list_names
from duckrabbit.alignment.write import RESULTS
from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.io.json_files import read_versioned_json
from duckrabbit.core.io.temporary import copy_folder, is_temporary
from duckrabbit.models.aligned import in_memory
from duckrabbit.models.aligned.folder import in_memory_entries
from duckrabbit.models.aligned.model import GROUP
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.load import as_list, load_model
from duckrabbit.report.alignment import summary_html, summary_line

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Alignment:
    """What `align` made: a model of the group, one of each person, and their held-out results.

    `group_model` and `participant_model(id)` load the models, ready for `synthesize`, `score_set`
    or `simulate`. `group` and `participants` are the folders of the same models. In Jupyter, an
    `Alignment` shows a summary of its results.

    Args:
        folder: Where the models, results.json and report.html are.
        results: The content of results.json. `results["individual"]["accuracy"]` is the share of
            the held-out answers that each person's own model predicts.

    Example:
        >>> import duckrabbit as dr
        >>> import numpy as np
        >>> import pandas as pd
        >>> noise = np.random.default_rng(0).random((20, 28, 28))
        >>> answers = {"stimulus": range(20), "response": "7", "kind": "simulated"}
        >>> trials = pd.DataFrame({"participant": "p1", **answers})
        >>> alignment = dr.align(trials, model="digits/logistic", stimuli=noise, panel=[])
        >>> alignment.results["split"]["test"]
        {'n_images': 4, 'n_trials': 4}
        >>> alignment.group_model.probabilities(noise).shape
        (20, 10)
        >>> alignment.save("models").participants["p1"].as_posix()
        'models/participants/p1'
    """

    folder: Path
    results: dict[str, Any]

    @property
    def group(self) -> Path:
        """The folder of the group's model."""
        return self.folder / GROUP

    @property
    def participants(self) -> dict[str, Path]:
        """The folder of each person's model, by participant id."""
        return {
            name: self.folder / own["model"] for name, own in self.results["participants"].items()
        }

    @cached_property
    def group_model(self) -> Classifier:
        """The group's model, GroupNet. It is loaded when it is first used."""
        return self._load(self.group)

    def participant_model(self, participant: str | int) -> Classifier:
        """Load one person's model, IndivNet. Each call returns a new copy.

        Those who are listed in `results["fallen_back"]` had too few answers, so their model
        answers as the group's does.

        Args:
            participant: Their id in the trial table.
        """
        folders, name = self.participants, str(participant)
        if not folders:
            raise UserError("The trials named no participants, so there is only `group_model`.")
        if name not in folders:
            raise UserError(f"There is no participant '{name}'. {suggest(name, folders)}")
        return self._load(folders[name])

    def save(self, out: str | Path) -> "Alignment":
        """Copy the models, results and report to a new folder, and return the alignment there.

        Args:
            out: The folder, which must not exist or must be empty.
        """
        return open_alignment(copy_folder(self.folder, out))

    def __repr__(self) -> str:
        place = "not saved" if is_temporary(self.folder) else f"in {self.folder}"
        return f"<Alignment of {summary_line(self.results)}; {place}>"

    def _repr_html_(self) -> str:
        return summary_html(self.results, None if is_temporary(self.folder) else self.folder)

    def _load(self, folder: Path) -> Classifier:
        if not folder.is_dir():
            raise UserError(
                f"{folder} does not exist. If the alignment has been moved, open it in its new "
                "place with `open_alignment`."
            )
        model = load_model(folder)
        # Sets store scores under this name. The whole path would be long, and may be temporary.
        model.name = folder.relative_to(self.folder).as_posix()
        return model


def open_alignment(
    folder: str | Path, *, models: nn.Module | Sequence[nn.Module] = ()
) -> Alignment:
    """Open a folder that `align` wrote.

    Args:
        folder: The folder, which holds results.json, `group` and `participants`.
        models: Any base or panel networks that `align` was given as Python objects. The folder
            cannot hold their code, so another process needs them again before it can load the
            aligned models. Their weights, labels and outputs must be as they were.

    Returns:
        The `Alignment`. Its models are loaded when you ask for them.

    Example:
        >>> import duckrabbit as dr
        >>> import numpy as np
        >>> import pandas as pd
        >>> noise = np.random.default_rng(0).random((20, 28, 28))
        >>> answers = {"stimulus": range(20), "response": "7", "kind": "simulated"}
        >>> trials = pd.DataFrame({"participant": "p1", **answers})
        >>> network = dr.load_model("digits/logistic").network  # Any torch.nn.Module.
        >>> _ = dr.align(trials, "models", model=network, stimuli=noise, panel=[])
        >>> dr.open_alignment("models", models=[network]).participant_model("p1").name
        'participants/p1'
    """
    folder, cure = Path(folder), "Name the whole folder that `align` wrote."
    results = read_versioned_json(folder / RESULTS, FORMAT_VERSION, cure=cure)
    if not results.keys() >= {"base", "group", "individual", "participants"}:
        raise UserError(f"{folder / RESULTS} does not hold the results of an alignment. {cure}")
    alignment = Alignment(folder, results)
    entries = in_memory_entries(alignment.group)
    if given := as_list(models):
        networks = [each if isinstance(each, nn.Module) else load_model(each) for each in given]
        if missing := in_memory.remember(entries, networks, load_model):
            raise UserError(
                f"The models in {folder} are built on {list_names([e['name'] for e in missing])}, "
                "and nothing in `models=` has the same weights, labels and outputs. Give each "
                "network as `align` got it, or run `align` again."
            )
    in_memory.keep_alive(entries, alignment)
    return alignment
