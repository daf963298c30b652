"""Clusters, with the silhouette that says how clear they are."""

from collections.abc import Iterator

import numpy as np

from codegen.ir import Array

MOST_CLUSTERS, MOST_POINTS = 8, 1000


def clusterings(points: Array, least_mean_size: int) -> Iterator[tuple[Array, float]]:
    """Each point's cluster, and the silhouette, from the most clusters down to two. Past MOST_POINTS it is slow."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from sklearn.metrics import silhouette_score

    counts = range(min(MOST_CLUSTERS, len(points) // least_mean_size), 1, -1)
    tree = linkage(points, "ward") if counts else None
    for count in counts:
        labels = fcluster(tree, count, "maxclust") - 1
        if labels.max() == count - 1:  # equal points cannot be parted
            yield np.asarray(labels), float(silhouette_score(points, labels))
