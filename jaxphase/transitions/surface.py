"""A fit as a surface over a control, which is scanned, and a coordinate, which is minimised."""

import dataclasses

import numpy as np
from jaxtyping import Float

from jaxphase.gp import Fit

TERMS = 5  # in every sum that is predicted, so that one compiled program serves them all


@dataclasses.dataclass(frozen=True)
class Surface:
    """The fit's inputs are the coordinate, the control, and then those held at `fixed`."""

    fit: Fit
    fixed: tuple[float, ...]

    @property
    def coordinates(self) -> Float[np.ndarray, " coordinate"]:
        """A grid over the coordinate's range in the data."""
        return np.linspace(self.fit.x[:, 0].min(), self.fit.x[:, 0].max(), 101)

    @property
    def known(self) -> tuple[float, float]:
        """The control's range in the data."""
        return float(self.fit.x[:, 1].min()), float(self.fit.x[:, 1].max())

    def controls(self, low: float, high: float, count: int) -> Float[np.ndarray, " control"]:
        """A grid that is finest near the data, since a scan may be far wider than they are."""
        middle, width = np.mean(self.known), np.ptp(self.known)
        ends = np.arcsinh((np.array([low, high]) - middle) / width)
        grid = middle + width * np.sinh(np.linspace(ends[0], ends[1], count))
        return np.concatenate([[low], grid[1:-1], [high]])

    def heights(
        self, controls: Float[np.ndarray, " control"]
    ) -> Float[np.ndarray, "control coordinate"]:
        return np.asarray(self.fit.predict(self._points(self.coordinates, controls[:, None])).mean)

    def sums(
        self,
        controls: Float[np.ndarray, "*batch"],
        coordinates: Float[np.ndarray, "*batch term"],
        weights: Float[np.ndarray, " term"],
    ) -> tuple[Float[np.ndarray, "*batch"], Float[np.ndarray, "*batch"]]:
        """The mean and std of Σ weight · height(coordinate) at each control."""
        terms = np.arange(TERMS) % len(weights)
        points = self._points(coordinates[..., terms], controls[..., None])
        prediction = self.fit.predict_sums(points, np.pad(weights, (0, TERMS - len(weights))))
        return np.asarray(prediction.mean), np.asarray(prediction.std)

    def at_other_level(self) -> "Surface":
        """From the search's runner-up level, if it has one."""
        ranked = sorted(self.fit.levels, key=lambda level: -level.bic)
        return dataclasses.replace(self, fit=ranked[:2][-1])

    def without_end(self, side: int) -> "Surface":
        """From the same kernel, less the last fifth of the control's range: −1 low, +1 high."""
        outward = side * np.asarray(self.fit.x[:, 1])
        dropped = outward > outward.max() - np.ptp(outward) / 5
        noise = np.where(dropped, 1e40, 1) * self.fit.noise  # which keeps the shapes as compiled
        return dataclasses.replace(self, fit=dataclasses.replace(self.fit, noise=noise))

    def _points(self, coordinates: np.ndarray, controls: np.ndarray) -> np.ndarray:
        return np.stack(np.broadcast_arrays(coordinates, controls, *self.fixed), axis=-1)
