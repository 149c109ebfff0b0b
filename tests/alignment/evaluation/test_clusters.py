import numpy as np
import pytest

from duckrabbit.alignment.evaluation.clusters import cluster_people, mean_silhouette


def test_the_silhouette_of_four_points_on_a_line():
    points, cluster = np.array([[0.0], [1], [4], [10]]), np.array([1, 1, 2, 2])
    by_hand = [(7 - 1) / 7, (6 - 1) / 6, (3.5 - 6) / 6, (9.5 - 6) / 9.5]
    assert mean_silhouette(points, cluster) == pytest.approx(np.mean(by_hand))


def test_the_silhouette_is_that_of_a_naive_loop():
    points = np.random.default_rng(0).normal(size=(12, 3))
    cluster = np.array([7, 2, 2, 7, 5, 2, 7, 7, 9, 9, 2, 7])  # Cluster 5 has one point.
    scores = []
    for n, own in enumerate(cluster):
        distance, rest = np.linalg.norm(points - points[n], axis=1), np.arange(12) != n
        if not (rest & (cluster == own)).any():
            scores.append(0)
            continue
        a = distance[rest & (cluster == own)].mean()
        b = min(distance[cluster == other].mean() for other in set(cluster) - {own})
        scores.append((b - a) / max(a, b))
    assert mean_silhouette(points, cluster) == pytest.approx(np.mean(scores))


def test_identical_points_have_a_silhouette_of_zero():
    assert mean_silhouette(np.ones((4, 2)), np.array([1, 1, 2, 2])) == 0


@pytest.mark.parametrize(("distance", "sizes"), [(0, [9]), (8, [5, 4])])
def test_clusters_are_reported_only_where_there_are_some(distance, sizes):
    random = np.random.default_rng(0)
    people = {f"p{n}": random.normal(size=(5, 2)) + distance * (n % 2) for n in range(9)}
    assert [len(members) for members in cluster_people(people)["members"]] == sizes
