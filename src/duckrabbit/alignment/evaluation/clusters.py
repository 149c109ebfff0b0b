"""Clustering people by how their models answer, with a test of whether there are clusters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist

from duckrabbit.analysis.inference.intervals import ALPHA, Floats
from duckrabbit.core.seeds import stream

FEWEST_PEOPLE = 6
_MOST_CLUSTERS = 6
_N_COMPONENTS = 10
_N_NULL_SAMPLES = 99


def cluster_people(probs_by_person: Mapping[str, Floats]) -> dict[str, Any] | None:
    """Cluster people by their models' probabilities, (images, classes), by Ward's method.

    Any cloud of points can be cut in two. So the clusters are reported only if their silhouette
    is higher than that of samples from a single Gaussian with the same variances. Otherwise
    everybody is in one cluster. Returns None if there are too few people, or they do not differ.
    """
    if len(probs_by_person) < FEWEST_PEOPLE:
        return None
    flat = np.stack([probs.ravel() for probs in probs_by_person.values()]).astype(float)
    left_vectors, singular_values, _ = np.linalg.svd(flat - flat.mean(0), full_matrices=False)
    if singular_values[0] < 1e-9:
        return None
    points = (left_vectors * singular_values)[:, :_N_COMPONENTS]
    silhouette, cluster = _best_clustering(points)
    random = stream(0, "one cloud")
    null_silhouettes = [
        _best_clustering(random.normal(0, points.std(0), points.shape))[0]
        for _ in range(_N_NULL_SAMPLES)
    ]
    p = (1 + sum(each >= silhouette for each in null_silhouettes)) / (1 + _N_NULL_SAMPLES)
    if p > ALPHA:
        cluster = np.ones_like(cluster)
    names = np.array(list(probs_by_person))
    members = [names[cluster == number].tolist() for number in np.unique(cluster)]
    return {
        "members": sorted(members, key=len)[::-1],
        "silhouette": silhouette,
        "p": p,
        "map": dict(zip(probs_by_person, points[:, :2].tolist(), strict=True)),
    }


def mean_silhouette(points: Floats, cluster: NDArray[np.integer]) -> float:
    """Return Rousseeuw's silhouette, (b - a) / max(a, b), averaged over the points.

    a is a point's mean Euclidean distance to the rest of its cluster, and b is its mean distance
    to the nearest other cluster. A point that is alone in its cluster scores 0.
    """
    is_member = cluster[:, None] == np.unique(cluster)
    sizes = is_member.sum(0)
    summed_distances = cdist(points, points) @ is_member
    n_neighbours = is_member @ sizes - 1
    a = summed_distances[is_member] / np.maximum(n_neighbours, 1)
    b = np.where(is_member, np.inf, summed_distances / sizes).min(1)
    defined = (n_neighbours > 0) & (np.maximum(a, b) > 0)
    return float(np.divide(b - a, np.maximum(a, b), out=np.zeros_like(a), where=defined).mean())


def _best_clustering(points: Floats) -> tuple[float, NDArray[np.integer]]:
    """Try each number of clusters. Return the best silhouette, and each point's cluster."""
    tree, most = hierarchy.linkage(points, "ward"), min(_MOST_CLUSTERS, len(points) // 3)
    cuts = [hierarchy.fcluster(tree, count, "maxclust") for count in range(2, most + 1)]
    scored = [(mean_silhouette(points, cut), cut) for cut in cuts if cut.max() > 1]
    return max(scored, key=lambda each: each[0])
