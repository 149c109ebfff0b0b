"""Groups of people whose models answer alike."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.cluster import hierarchy
from sklearn.metrics import silhouette_score

from duckrabbit.analysis.inference.intervals import ALPHA, Floats
from duckrabbit.core.seeds import stream

FEWEST_PEOPLE, _MOST_CLUSTERS, _DIMENSIONS, _DRAWS = 6, 6, 10, 99


def clusters_of(predictions: Mapping[str, Floats]) -> dict[str, Any] | None:
    """Cluster people by their models' probabilities for the same images, by Ward's method.

    Any cloud can be cut in two, so clusters are reported only if their silhouette beats that of
    single Gaussian clouds of the same shape. Otherwise everybody is in one.
    """
    if len(predictions) < FEWEST_PEOPLE:
        return None
    flat = np.stack([each.ravel() for each in predictions.values()]).astype(float)
    left, sizes, _ = np.linalg.svd(flat - flat.mean(0), full_matrices=False)
    points = (left * sizes)[:, :_DIMENSIONS]
    if sizes[0] < 1e-9:
        return None
    silhouette, members = _best_cut(points)
    random = stream(0, "one cloud")
    clouds = [_best_cut(random.normal(0, points.std(0), points.shape))[0] for _ in range(_DRAWS)]
    p = (1 + sum(each >= silhouette for each in clouds)) / (1 + _DRAWS)
    members = members if p <= ALPHA else np.ones(len(points), int)
    names = np.array(list(predictions))
    return {
        "members": sorted((names[members == n].tolist() for n in np.unique(members)), key=len)[
            ::-1
        ],
        "silhouette": silhouette,
        "p": p,
        "map": dict(zip(predictions, points[:, :2].tolist(), strict=True)),
    }


def _best_cut(points: Floats) -> tuple[float, Any]:
    tree, most = hierarchy.linkage(points, "ward"), min(_MOST_CLUSTERS, len(points) // 3)
    cuts = [hierarchy.fcluster(tree, count, "maxclust") for count in range(2, most + 1)]
    scored = [(float(silhouette_score(points, cut)), cut) for cut in cuts if cut.max() > 1]
    return max(scored, key=lambda each: each[0])
