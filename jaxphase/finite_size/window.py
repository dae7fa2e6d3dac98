"""The part of a wide scan that is critical.

Far from a sharp step or peak, the curves of all sizes follow one regular function of the control.
Those rows would outvote the few that scale, so each size is fitted only near the feature.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxphase.finite_size.curves import Curves

# Empirical. At four widths a step has levelled off, and a peak has fallen to a tenth.
_WIDTHS, _FEWEST_ROWS = 4, 9
_SHARPER = 0.7  # the largest size's width over the smallest's
_MOST_ROWS = 400  # of one curve that are compared in pairs


class Feature(NamedTuple):
    """The shortest stretch over which each size's curve changes by half its span."""

    sizes: Float[np.ndarray, " size"]
    centres: Float[np.ndarray, " size"]
    widths: Float[np.ndarray, " size"]
    inside: bool  # whether the largest size's lies clear of the scan's ends
    unresolved: bool  # whether it lies between two rows, for most sizes

    @classmethod
    def of(cls, curves: Curves) -> "Feature":
        stretches = [_steepest(curves.take(curves.size == size)) for size in curves.sizes]
        low, high, inside, unresolved = np.transpose(stretches)
        return cls(curves.sizes, (low + high) / 2, high - low, inside[-1], unresolved.mean() > 0.5)

    @property
    def sharpens(self) -> bool:
        return bool(self.inside and self.widths[-1] < _SHARPER * self.widths[0])

    def window(self, curves: Curves) -> Curves:
        if not self.sharpens:
            return curves
        # The median, and widths that never grow with L, keep a stray row from moving it.
        distance = np.abs(curves.control - np.median(self.centres[-3:]))
        reaches = _WIDTHS * np.maximum.accumulate(self.widths[::-1])[::-1]
        kept = np.zeros(len(distance), bool)
        for size, reach in zip(self.sizes, reaches, strict=True):
            own = curves.size == size
            fewest = np.sort(distance[own])[:_FEWEST_ROWS][-1]
            kept |= own & (distance <= (1 + 1e-9) * max(reach, fewest))
        return curves.take(kept)


def _steepest(curve: Curves) -> tuple[float, float, bool, bool]:
    every = -(-len(curve.y) // _MOST_ROWS)
    control, y = curve.control[::every], curve.y[::every]
    length, change = control - control[:, None], np.abs(y - y[:, None])
    enough = (change >= np.ptp(y) / 2) & (length > 0)
    if not enough.any():
        return control[0], control[-1], False, False
    # A pair that overshoots half the span is the steeper for it.
    steepness = np.where(enough, change, 0) / np.where(enough, length, 1)
    first, last = np.unravel_index(steepness.argmax(), length.shape)
    leap = last == first + 1 and change[first, last] > 0.8 * np.ptp(y)
    return control[first], control[last], bool(first > 0 and last < len(y) - 1), bool(leap)
