import jax
import pytest

import jaxphase as jp


def _trained(interaction):
    data = jp.dft.sample(jp.Spinless(10, 5, interaction), jax.random.key(11))
    return jp.dft.train(data, jax.random.key(12))


@pytest.fixture(scope="session")
def functional():
    return _trained(1.0)


@pytest.fixture(scope="session")
def strong_functional():
    return _trained(2.0)
