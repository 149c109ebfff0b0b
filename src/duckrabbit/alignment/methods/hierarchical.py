"""The default method: frozen networks, a group head, and a small Bayesian head for each person."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from duckrabbit.alignment.data.choices import Choices
from duckrabbit.alignment.data.split import TEST
from duckrabbit.alignment.methods import empirical_bayes
from duckrabbit.alignment.methods.base import Fitted, Method
from duckrabbit.alignment.methods.extract_features import Look, Seen, senses_of
from duckrabbit.alignment.methods.pca import cues_of, fit_basis
from duckrabbit.core.parallel.shards import run_shards
from duckrabbit.core.seeds import stream
from duckrabbit.models.aligned.features import Cues
from duckrabbit.models.aligned.heads import GroupNet, IndivNet, Posterior
from duckrabbit.trials.columns import ANONYMOUS

MOST_REPLAYED = 1000
# So many people tell how people vary about as well as more would.
PEOPLE_AT_ONCE = 32
_VALUES_IN_SHARD = 128 * 3 * 224 * 224


class Shrunk(Method):
    uses_panel = True
    _probes: Cues
    _unseen: Cues

    def group(self) -> tuple[Tensor, Fitted]:
        job, material = self.job, self.job.material
        replay, images, count = None, [material.images], len(material.images)
        if original := material.original:
            replayed = original.replay.classes[:MOST_REPLAYED]
            images += [original.test.images, original.replay.images[:MOST_REPLAYED]]
            start = count + len(original.test.images)
            places = start + np.arange(len(replayed))
            replay = Choices.among_all(0, places, replayed, len(material.labels))
        senses = senses_of(material.base, job.panel, material.labels.ids)
        size = min(2048, max(1, _VALUES_IN_SHARD // material.images[0].size))
        shards = [each[n : n + size] for each in images for n in range(0, len(each), size)]
        seen = Seen.joined(
            run_shards(
                Look(senses, job.device),
                shards,
                job.folder,
                cluster=job.cluster,
                task="looking",
                progress=job.progress,
            )
        )
        senses.cpu()

        job.progress("group", 0, 1)
        tested = material.part == TEST
        basis = fit_basis(seen, (~tested).nonzero()[:, 0])
        cues, fold = cues_of(basis, seen), torch.zeros(len(seen.votes), dtype=torch.long)
        fold[:count] = material.place % empirical_bayes.FOLDS
        known = job.known
        fit = empirical_bayes.fit_group(cues, known, fold, replay)
        self._unseen = cues.around(fit.logits, empirical_bayes.personal_features(cues))
        network = GroupNet(senses, basis, fit.weights, self._spread(known))
        job.progress("group", 1, 1)

        probes = torch.cat([tested, torch.ones(len(job.probes) - int(tested.sum())) > 0])
        rows = probes.nonzero()[:, 0]
        self._probes = cues[rows]
        self.details = {
            "taps": [tap.module for tap in senses.base.taps],
            "features": cues.features.shape[1] - 1,
            "group_feature_sd": fit.feature_sd,
            "people_sd": empirical_bayes.spread_in_words(self._unseen, network.people),
        }
        return senses.base_logits(seen.votes[rows]), Fitted(network, network.read(self._probes))

    def people(self, group: Fitted, people: Sequence[int]) -> Iterator[Fitted]:
        assert isinstance(group.network, GroupNet)
        known = self.job.known
        for start in range(0, len(people), PEOPLE_AT_ONCE):
            some = [known.of(person) for person in people[start : start + PEOPLE_AT_ONCE]]
            fitted = empirical_bayes.fit_people(self._unseen, some, group.network.people)
            for place in range(len(some)):
                network = IndivNet(group.network, fitted[place])
                yield Fitted(network, network.read(self._probes))

    def stand_in(self, group: Fitted) -> Fitted:
        assert isinstance(group.network, GroupNet)
        nothing = torch.zeros_like(group.network.people_mean)
        network = IndivNet(group.network, Posterior(nothing, nothing.clone()))
        return Fitted(network, group.log_chances)

    def _spread(self, known: Choices) -> Posterior:
        names = self.job.material.people
        named = [person for person in known.person.unique().tolist() if names[person] != ANONYMOUS]
        if not named:
            return empirical_bayes.first_guess(self._unseen)
        sample = stream(self.job.seed, "spread").permutation(named)[:PEOPLE_AT_ONCE]
        return empirical_bayes.fit_spread(
            self._unseen, [known.of(int(person)) for person in sample]
        )
