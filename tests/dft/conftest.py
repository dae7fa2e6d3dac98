import jax
import pytest

import jaxphase as jp


@pytest.fixture(scope="session")
def ground_data():
    ring = jp.Spinless(10, 5, 1.0)
    return jp.dft.sample(ring, jax.random.key(11))


@pytest.fixture(scope="session")
def functional(ground_data):
    return jp.dft.train(ground_data, jax.random.key(12))


@pytest.fixture(scope="session")
def thermal_data():
    ring = jp.Spinless(10, 5, 1.0)
    return jp.dft.sample(ring, jax.random.key(21), count=500, temperature_range=(1, 2))


@pytest.fixture(scope="session")
def warm_rings():
    """Fourteen sites, with their exact states."""
    ring, eps = jp.Spinless(14, 7, 1.0), jp.disorder(jax.random.key(23), (8, 14), width=4.0)
    grid = [1.0, 1.3, 1.6, 2.0]
    return ring, eps, grid, jp.exact.thermal_state(ring, eps, grid)
