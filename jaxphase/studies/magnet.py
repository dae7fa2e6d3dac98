"""The transitions paper's data on the mean-field magnet."""

import numpy as np

from jaxphase.models import MeanFieldHeisenberg


def mean_field_table(magnetisations: int = 22, temperatures: int = 15) -> dict[str, np.ndarray]:
    """The free energy on a grid in the paramagnet, well above its transition at 1.25."""
    m, T = np.meshgrid(
        np.linspace(-1.25, 1.25, magnetisations), np.linspace(1.47, 2.08, temperatures)
    )
    free_energy = np.asarray(MeanFieldHeisenberg().free_energy(m, T))
    return {"m": m.ravel(), "T": T.ravel(), "f": free_energy.ravel()}
