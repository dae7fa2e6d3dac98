"""The line that a scan follows through the space of controls, and where the data lie along it."""

import dataclasses
import functools

import numpy as np
from jaxtyping import Bool, Float

Settings = Float[np.ndarray, "*batch setting"]  # the scanned control, then the inputs held fixed


@dataclasses.dataclass(frozen=True)
class Line:
    scan: tuple[float, float]
    fixed: tuple[float, ...]
    data: Float[np.ndarray, "point setting"]  # each distinct setting in the table

    @property
    def width(self) -> float:
        """The control's range in the whole table: the unit in which a distance is far."""
        return float(np.ptp(self.data[:, 0]))

    @functools.cached_property
    def known(self) -> tuple[float, float]:
        """The control's range among the data that lie closest to the line."""
        controls = self.data[self.closest(self.data), 0]
        return float(controls.min()), float(controls.max())

    def closest(self, settings: Settings) -> Bool[np.ndarray, "*batch"]:
        """Which are among the tenth that lie closest to the line, with any that tie."""
        aside = np.linalg.norm((settings[..., 1:] - self.fixed) / self.spans[1:], axis=-1)
        return aside <= np.quantile(aside, 0.1, method="higher")

    @property
    def spans(self) -> Float[np.ndarray, " setting"]:
        return np.ptp(self.data, axis=0)

    def settings(self, controls: Float[np.ndarray, "*batch"]) -> Settings:
        return np.stack(np.broadcast_arrays(controls, *self.fixed), axis=-1)

    def distances(self, settings: Settings, control: float) -> Float[np.ndarray, "*batch"]:
        return np.linalg.norm((settings - self.settings(np.array(control))) / self.spans, axis=-1)

    def grid(self, start: float, end: float, count: int) -> Float[np.ndarray, " control"]:
        """Finest near the data, since a scan may be far wider than they are."""
        middle = np.mean(self.known)
        ends = np.arcsinh((np.array([start, end]) - middle) / self.width)
        grid = middle + self.width * np.sinh(np.linspace(ends[0], ends[1], count))
        return np.concatenate([[start], grid[1:-1], [end]])

    def extent(self, margin: float = 0.0) -> tuple[float, float]:
        """The scan and the data, with `margin` widths on either side."""
        ends = *self.scan, *self.known
        return min(ends) - margin * self.width, max(ends) + margin * self.width

    def scans(self, start: float, end: float) -> bool:
        """Whether the scan includes any of that range."""
        return start <= self.scan[1] and self.scan[0] <= end

    @functools.cached_property
    def survey(self) -> Float[np.ndarray, " control"]:
        """The controls at which to ask how far a fit can be trusted."""
        return np.union1d(
            self.grid(*self.extent(), 80), [*np.linspace(*self.known, 18), *self.scan]
        )

    def typical(self, doubt: Float[np.ndarray, " control"]) -> float:
        """The median of a doubt on the survey, among the data."""
        low, high = np.searchsorted(self.survey, self.known)
        return float(np.median(doubt[low : high + 1]))

    def reach(self, doubt: Float[np.ndarray, " control"], tolerated: float) -> tuple[float, float]:
        """From the data outward, for as long as the doubt on the survey stays tolerable."""
        low, high = np.searchsorted(self.survey, self.known)
        if self.fixed:  # the line may pass far from the data, so they vouch for nothing
            low = high = low + np.argmin(doubt[low : high + 1])
        sure = doubt < tolerated
        low -= np.cumprod(sure[:low][::-1]).sum()
        high += np.cumprod(sure[high + 1 :]).sum()
        return float(self.survey[low]), float(self.survey[high])
