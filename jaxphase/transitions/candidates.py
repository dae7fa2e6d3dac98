"""Places where the minimum of a gridded surface changes character."""

from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float

RESOLUTION = 0.1  # of the coordinate's range: minima closer than this count as one


class Candidate(NamedTuple):
    """A possible transition, where Σ weight · height(coordinate) changes sign near `control`."""

    kind: Literal["continuous", "jump"]
    control: float
    coordinates: Float[np.ndarray, " term"]
    weights: Float[np.ndarray, " term"]


def find_candidates(
    controls: Float[np.ndarray, " control"],
    coordinates: Float[np.ndarray, " coordinate"],
    heights: Float[np.ndarray, "control coordinate"],
) -> list[Candidate]:
    """Where the curvature under the minimum changes sign, and where a distant one takes over.

    Following the minimum itself would not do: the least asymmetry in a fit rounds its onset.
    """
    near, spacing = RESOLUTION * len(coordinates), coordinates[1] - coordinates[0]
    lowest = heights.argmin(axis=1)
    slopes = np.gradient(heights, axis=1, edge_order=2)
    curvatures = np.gradient(slopes, axis=1, edge_order=2)
    softest = [_descend(row, start) for row, start in zip(curvatures, lowest, strict=True)]
    stiff = curvatures[np.arange(len(controls)), softest] > 0

    found = []
    for row in range(len(controls) - 1):
        rows, control = slice(row, row + 2), controls[row : row + 2].mean()
        before, after = sorted(lowest[rows])
        stiffer = row + stiff[row + 1]
        soft = softest[stiffer]
        if (
            stiff[row] != stiff[row + 1]
            and max(abs(soft - lowest[stiffer]), np.ptp(softest[rows])) < near
            # A minimum that only leans against the edge of the data has no use for curvature.
            and abs(slopes[stiffer, soft]) < 0.02 * np.abs(slopes[stiffer]).max()
        ):
            centre, _ = _bottom(curvatures[stiffer], soft)
            stencil = coordinates[0] + spacing * (centre + 2 * np.arange(-2, 3))
            found.append(
                Candidate("continuous", control, stencil, np.array([-1, 16, -30, 16, -1.0]))
            )
        elif after - before > near and _is_jump(heights[rows], before, after):
            wells = np.array([_bottom(heights[row], well)[0] for well in (before, after)])
            pair = coordinates[0] + spacing * wells
            found.append(Candidate("jump", control, pair, np.array([1, -1.0])))
    return found


def minima(
    coordinates: Float[np.ndarray, " coordinate"], heights: Float[np.ndarray, "control coordinate"]
) -> Float[np.ndarray, " control"]:
    """The coordinate of the lowest point at each control."""
    indices = [_bottom(row, row.argmin())[0] for row in heights]
    return np.interp(indices, np.arange(len(coordinates)), coordinates)


def _is_jump(heights: Float[np.ndarray, "2 coordinate"], left: int, right: int) -> bool:
    """Whether there are two phases at `left` and `right`: separate wells, with a latent heat.

    Mirror images, such as ±m, trade places on rounding alone, but move with the control alike.
    """
    wells = np.array([[_bottom(row, well) for well in (left, right)] for row in heights])
    places, depths = wells[..., 0], wells[..., 1]
    latent_heat = np.diff(depths[1] - depths[0])[0]
    drift = (heights[1] - heights[0])[left : right + 1]
    return np.diff(places).min() > (right - left) / 2 and abs(latent_heat) > 0.1 * np.ptp(drift)


def _descend(values: Float[np.ndarray, " coordinate"], index: int) -> int:
    """The local minimum downhill of `index`."""
    while True:
        first = max(index - 1, 0)
        lower = first + int(values[first : index + 2].argmin())
        if lower == index:
            return index
        index = lower


def _bottom(values: Float[np.ndarray, " coordinate"], start: int) -> tuple[float, float]:
    """The index and value of that minimum between grid points, by a parabola through three."""
    index = _descend(values, start)
    centre = min(max(index, 1), len(values) - 2)
    left, middle, right = values[centre - 1 : centre + 2]
    slope, bend = (right - left) / 2, left - 2 * middle + right
    if bend <= 0:
        return index, values[index]
    offset = np.clip(-slope / bend, -1, 1)
    return centre + offset, middle + offset * (slope + offset * bend / 2)
