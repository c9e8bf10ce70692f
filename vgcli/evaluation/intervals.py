"""95% intervals by a bootstrap over images, since an image's phrases are not independent."""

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
    return np.percentile(100 * sums / sizes, [2.5, 97.5]).tolist()
