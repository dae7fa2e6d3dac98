"""Whether a user's kernel is a covariance at all."""

import jax
import numpy as np
from jaxtyping import Float
from tinygp.kernels import Kernel

ADVICE = (
    "With several inputs tinygp's Matern32, Matern52 and RationalQuadratic need "
    "distance=tinygp.kernels.L2Distance(), since their default is the L1 distance, and Cosine and "
    "ExpSineSquared must read a single input. The bases 'MAT', 'RQ' and 'PER' are safe"
)
_POINTS, _ZOOMS = 64, 4.0 ** -np.arange(8)


def require_positive_definite(
    kernel: Kernel, name: str, x: Float[np.ndarray, "point input"]
) -> None:
    """The data alone can hide a negative eigenvalue, under the noise or by lying far apart.

    So it is sought among points between them, in ever smaller clusters.
    """
    random = np.random.default_rng(0)
    left, right = random.choice(x, (2, _POINTS))
    between = left + random.uniform(size=(_POINTS, 1)) * (right - left)
    clusters = between[0] + _ZOOMS[:, None, None] * (between - between[0])
    matrices = np.asarray(jax.vmap(lambda points: kernel(points, points))(clusters))
    eigenvalues = np.linalg.eigvalsh(matrices[np.isfinite(matrices).all(axis=(1, 2))])
    if (eigenvalues[:, 0] < -1e-9 * np.abs(eigenvalues).max(axis=1)).any():
        raise ValueError(
            f"the kernel {name} is not positive definite on these inputs, so it is no covariance. "
            f"{ADVICE}."
        )
