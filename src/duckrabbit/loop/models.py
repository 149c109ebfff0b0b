"""The models of a running study: the group's so far, and each person's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from duckrabbit.alignment.active_learning import most_revealing
from duckrabbit.alignment.data.choices import Choices
from duckrabbit.alignment.data.images import read_images
from duckrabbit.alignment.data.load_networks import AUTO, load_base, load_panel
from duckrabbit.alignment.methods import empirical_bayes
from duckrabbit.alignment.methods.extract_features import Look, Seen, senses_of
from duckrabbit.alignment.methods.hierarchical import PEOPLE_AT_ONCE
from duckrabbit.alignment.methods.pca import cues_of, fit_basis
from duckrabbit.alignment.write import Writer
from duckrabbit.collect.db.participants import Record
from duckrabbit.core.errors import UserError
from duckrabbit.core.labels import Labels
from duckrabbit.core.progress import Progress
from duckrabbit.core.seeds import stream
from duckrabbit.design.conditions.items import Item
from duckrabbit.design.config.pair_rounds import Pairs
from duckrabbit.design.study import Study
from duckrabbit.design.trial_lists.pair_rounds import is_open
from duckrabbit.models.aligned.features import Cues
from duckrabbit.models.aligned.heads import GroupNet, IndivNet, Posterior, expected_logits
from duckrabbit.models.aligned.model import Aligned
from duckrabbit.models.load import split_function
from duckrabbit.stimuli.images import read_png, shape_of
from duckrabbit.trials.columns import SIMULATED

# The group is first fitted to so many people, and again each time that they grow by this factor.
FEWEST_FOR_GROUP, GROWTH = 6, 1.3
_IMAGES_COMPARED = 300


@dataclass(frozen=True, eq=False)
class Group:
    """A group's model, the pool's `cues` around it, and how many people it was fitted to."""

    network: GroupNet
    cues: Cues
    people: int = 0


class Population:
    """Looks at round one's images once. From then on, fitting a person needs no network."""

    def __init__(
        self, study: Study, pairs: Pairs, folder: Path, device: torch.device, progress: Progress
    ) -> None:
        self._folder, self._seed, self.pool = folder, study.file.seed, study.stimuli
        self._places = {item.id: place for place, item in enumerate(self.pool)}
        label_map = pairs.labels and beside(study, pairs.labels)
        shape = shape_of(read_png(self.pool[0].path))
        self.model = model = load_base(beside(study, pairs.model), [shape], label_map)
        self.offered = offered = study.conditions[0].pool
        if lacking := [label for label in offered if label not in model.labels.ids]:
            raise UserError(
                f"pairs.model, {model.name}, has no class '{lacking[0]}', which the study offers. "
                "Name a model that has them all, or a label map as pairs.labels."
            )
        earlier = model.network if isinstance(model.network, GroupNet) else None
        names = dict(zip(model.labels.ids, model.labels.names, strict=True))
        kept = {id_: name for id_, name in names.items() if earlier or id_ in offered}
        self._labels = Labels(tuple(kept), tuple(kept.values()))
        if earlier:
            senses = earlier.senses
        else:
            senses = senses_of(model, load_panel(AUTO, model, self._labels), self._labels.ids)
        images = read_images([str(item.path) for item in self.pool], model, progress)
        seen = Seen.joined([Look(senses, device)(images)])
        senses.cpu()
        basis = earlier.basis if earlier else fit_basis(seen, torch.arange(len(images)))
        self._cues = cues = cues_of(basis, seen)
        guess = empirical_bayes.first_guess(
            cues.around(cues.logits, empirical_bayes.personal_features(cues))
        )
        network = earlier or GroupNet(senses, basis, torch.zeros(sum(cues.sizes)), guess)
        self._start, self._fixed = Group(network, network.personal(cues)), earlier is not None
        self._groups: dict[str, Group] = {}
        self._writers: dict[tuple[str, int], Writer] = {}

    def origin(self) -> str:
        """Say what the models start from."""
        model = self.model
        if not isinstance(model, Aligned):
            return (
                "There are no earlier answers of people, so each person's model starts from the "
                f"base model {model.name}."
            )
        whose = "simulated observers, and no people" if model.card["simulated"] else "participants"
        return (
            f"Each person's model starts from {model.name}, which was fitted to "
            f"{model.card['n_trials']:,} answers of {whose}."
        )

    def choices(self, record: Record) -> Choices:
        """Return somebody's answers in round one."""
        given = [
            (self._places[trial.stimulus], self._labels.ids.index(response))
            for trial in record.trials
            if is_open(trial) and trial.columns["round"] == 1
            if (response := record.answers.get(trial.number, {}).get("response"))
        ]
        image, response = torch.tensor(given, dtype=torch.long).reshape(-1, 2).T
        offers = torch.tensor([[label in self.offered for label in self._labels.ids]])
        return Choices(0 * image, image, response, 0 * image, offers)

    def wants(self, kind: str, people: int) -> bool:
        """Say whether so many people's answers call for a new fit of the group."""
        return not self._fixed and people >= max(
            FEWEST_FOR_GROUP, GROWTH * self._group(kind).people
        )

    def refit(self, kind: str, everybody: Sequence[Choices]) -> None:
        """Fit the group to all who have finished round one. Each `kind` has a group of its own."""
        start, fold = self._start.network, torch.arange(len(self.pool)) % empirical_bayes.FOLDS
        fit = empirical_bayes.fit_group(self._cues, Choices.joined(everybody), fold, None)
        cues = self._cues.around(fit.logits, self._start.cues.features.shape[1])
        spread = empirical_bayes.fit_spread(cues, everybody[-PEOPLE_AT_ONCE:])
        network = GroupNet(start.senses, start.basis, fit.weights, spread)
        self._groups[kind] = Group(network, cues, len(everybody))

    def fit(self, kind: str, people: Sequence[Choices]) -> Posterior:
        """Fit some people. Until there is a group, they alone tell how much people differ."""
        group = self._group(kind)
        spread = group.network.people
        if not (self._fixed or group.people):
            spread = empirical_bayes.fit_spread(group.cues, people)
        return empirical_bayes.fit_people(group.cues, people, spread)

    def next_stimuli(self, kind: str, record: Record, count: int) -> list[Item]:
        """Return the stimuli that would reveal most about somebody who is in round one."""
        group, answers = self._group(kind), self.choices(record)
        spread, shown = group.network.people, torch.zeros(len(self.pool), dtype=torch.bool)
        shown[[self._places[trial.stimulus] for trial in record.trials if is_open(trial)]] = True
        person = empirical_bayes.fit_people(group.cues, [answers], spread)[0] if answers else spread
        return [self.pool[n] for n in most_revealing(group.cues, spread, person.mean, shown, count)]

    def disagreement(self, kind: str, people: Sequence[Choices]) -> Tensor:
        """Return the mean total variation between each two people's predicted answers."""
        fitted, cues = self.fit(kind, people), self._group(kind).cues
        some = cues[:: max(1, len(self.pool) // _IMAGES_COMPARED)]
        chances = torch.stack(
            [expected_logits(some, fitted[n]).softmax(1) for n in range(len(people))]
        )
        return torch.cdist(chances.flatten(1), chances.flatten(1), 1) / (2 * chances.shape[1])

    def write(self, kind: str, name: str, person: Posterior, trials: int) -> Path:
        """Store a person's model beside their group's, and return its folder."""
        group = self._group(kind)
        if (key := (kind, group.people)) not in self._writers:
            earlier = self.model.card["n_trials"] if isinstance(self.model, Aligned) else 0
            about = {"method": "shrunk", "simulated": kind == SIMULATED, "n_trials": earlier}
            # No two runs share a folder, so what an earlier set refers to stays as it was.
            taken = [
                int(path.name) for path in self._folder.glob("[0-9]*") if path.name.isdecimal()
            ]
            self._writers[key] = Writer(
                self._folder / f"{max(taken, default=0) + 1:03}",
                group.network,
                self._labels,
                group.network.senses.models,
                about | {"n_participants": group.people},
            )
        writer = self._writers[key]
        return writer.folder / writer.add(name, IndivNet(group.network, person), trials)

    def made_up(self, kind: str, name: str) -> Posterior:
        """Draw somebody at random from the group's spread, for the control stimuli."""
        spread = self._group(kind).network.people
        draw = stream(self._seed, "made up", name).standard_normal(len(spread.mean), np.float32)
        return Posterior(spread.mean + spread.variance.sqrt() * torch.tensor(draw), 0 * spread.mean)

    def forget_groups(self) -> None:
        """Drop the groups held in memory, which may have learnt from somebody who has withdrawn."""
        self._groups.clear()
        self._writers.clear()

    def _group(self, kind: str) -> Group:
        return self._groups.get(kind, self._start)


def beside(study: Study, text: str) -> str:
    """Take a path in the study file as relative to the study; leave any other name alone."""
    file, _ = split_function(text) or (Path(text), "")
    return str(study.folder / text) if (study.folder / file).exists() else text
