"""95% intervals by a bootstrap over images, since an image's phrases are not independent."""

from statistics import NormalDist

import numpy as np

RESAMPLES = 2000


def interval(values: np.ndarray, images: np.ndarray, lowest: float = 0) -> list[float]:
    """For the mean of `values` as a percentage. `images` numbers each value's image.

    One image says nothing about the spread, so its interval runs from `lowest` to 100.
    """
    _, group = np.unique(images, return_inverse=True)
    tallies = np.stack([np.bincount(group, values), np.bincount(group)], axis=1)
    if len(tallies) < 2:
        return [float(lowest), 100.0]
    # Images with the same tally are interchangeable, so it is enough to draw how many of each.
    kinds, counts = np.unique(tallies, axis=0, return_counts=True)
    drawn = np.random.default_rng(0).multinomial(len(tallies), counts / len(tallies), RESAMPLES)
    sums, sizes = (drawn @ kinds).T
    tail = _tail(len(tallies))
    return np.quantile(100 * sums / sizes, [tail, 1 - tail]).tolist()


def _tail(images: int) -> float:
    """2.5%, or less for few images, whose resamples vary too little (the expanded percentile)."""
    z = NormalDist().inv_cdf(0.975)
    student = z + (z**3 + z) / (4 * (images - 1))  # The t quantile, to first order.
    return NormalDist().cdf(-student * (images / (images - 1)) ** 0.5)
