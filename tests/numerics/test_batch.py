import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from jaxphase.numerics.batch import Chunks, batch_map, redo_where


def affine(slope, x, *, shift):
    return {"y": slope * x + shift}


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
@pytest.mark.parametrize("count", [0, 1, 4, 5, 203])
def test_a_batch_equals_its_loop(wrap, count):
    x = np.arange(2.0 * count).reshape(count, 2)
    mapped = wrap(lambda x: batch_map(affine, (3.0,), (x,), Chunks(4, 16), shift=1))(x)
    assert_array_equal(mapped["y"], 3 * x + 1)


def test_concrete_items_can_be_mapped_inside_jit():
    x = np.arange(50.0)
    total = jax.jit(lambda: batch_map(affine, (2.0,), (x,), Chunks(4, 8), shift=0)["y"])
    assert_array_equal(total(), 2 * x)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_only_flagged_rows_are_redone(wrap):
    x = np.arange(5.0)
    redone = wrap(lambda x: redo_where(x % 2 == 1, lambda part: -part, (x,), 10 * x))(x)
    assert_array_equal(redone, [0, -1, 20, -3, 40])
