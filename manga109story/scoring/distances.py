"""Distances between two sets of embeddings, one row for each page."""

import numpy as np


def frechet_distance(a: np.ndarray, b: np.ndarray) -> float:
    """Between the Gaussians fitted to two sets of rows.

    With covariances XᵀX and YᵀY, the trace of the root of their product is the sum of the singular values of XYᵀ.
    That is exact, and stable with fewer pages than features, where a matrix square root is not.
    """
    x, y = (np.linalg.qr(rows - rows.mean(0), mode="r") / np.sqrt(len(rows) - 1) for rows in (a, b))
    spread = (x**2).sum() + (y**2).sum() - 2 * np.linalg.norm(x @ y.T, "nuc")
    return max(0.0, float(((a.mean(0) - b.mean(0)) ** 2).sum() + spread))


def kernel_distance(a: np.ndarray, b: np.ndarray) -> float:
    """KID: the unbiased squared MMD under a cubic kernel, over all pairs of rows."""
    aa, bb, ab = ((x @ y.T / a.shape[1] + 1) ** 3 for x, y in ((a, a), (b, b), (a, b)))
    within = sum((kernel.sum() - kernel.trace()) / (len(kernel) * (len(kernel) - 1)) for kernel in (aa, bb))
    return float(within - 2 * ab.mean())


def paired_similarities(a: np.ndarray, b: np.ndarray) -> list[float]:
    """CLIP-I is their mean: 100 times the cosine between each row of `a` and the same row of `b`."""
    return [100 * float(x @ y / np.linalg.norm(x) / np.linalg.norm(y)) for x, y in zip(a, b, strict=False)]
