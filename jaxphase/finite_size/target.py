"""One observable with its prior, in the form that the compiled programs take."""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxphase.finite_size.ansatz import PRIOR, Prior, Rows, conditional
from jaxphase.finite_size.binning import binned
from jaxphase.finite_size.curves import Curves
from jaxphase.numerics.compiled_programs import make_room_for

_PADDING = 8  # rows are padded to a multiple, so that similar tables share a compiled program
Normal = Float[np.ndarray, "... parameter"]  # the standard normal variables behind the parameters


class Units(NamedTuple):
    """Those in which the control spans −1 to 1, and the largest size is 1."""

    centre: float
    half_range: float
    largest: float

    @classmethod
    def of(cls, curves: Curves) -> "Units":
        low, high = curves.control.min(), curves.control.max()
        return cls((low + high) / 2, (high - low) / 2, curves.size.max())

    def scaled(self, control: Any, size: Any) -> tuple[Any, Any]:
        return (control - self.centre) / self.half_range, np.log(size / self.largest)


@dataclasses.dataclass(frozen=True)
class Target:
    curves: Curves  # binned, if they were long
    units: Units
    scale: float  # of y
    prior: Prior
    rows: Rows

    @classmethod
    def of(cls, curves: Curves, units: Units, fixed: dict[str, float | None]) -> "Target":
        spans = _spans(curves.y, curves.size)
        spans = np.where(spans > 0, spans, spans.max() or np.ptp(curves.y))
        # Without error bars, each curve's span stands in for them, and their factor is free.
        fitted = binned(curves, spans if curves.error is None else curves.error)
        count = -(-len(fitted.y) // _PADDING) * _PADDING
        make_room_for((__name__, count))
        padded = fitted.take(np.arange(count) % len(fitted.y))
        control, log_size = units.scaled(padded.control, padded.size)
        y, error = np.array([padded.y, padded.error]) / spans[-1]
        rows = Rows(control, log_size, y, error, np.arange(count) < len(fitted.y))

        changed = {name: (value, 0.0) for name, value in fixed.items() if value is not None}
        if curves.error is None:
            changed |= dict.fromkeys(["error_bars", "correlated"], PRIOR["noise"])
        # Where scans narrow as the size grows, x spans less than the control does.
        reach = _spans(control * np.exp(log_size), log_size).max() / 2
        changed["shift"] = 0, PRIOR["shift"][1] * reach
        changed["x_scale"] = PRIOR["x_scale"][0] * reach, PRIOR["x_scale"][1]
        return cls(fitted, units, spans[-1], Prior.of(**changed), rows)

    @property
    def kept(self) -> np.ndarray:
        """Which of the curves' rows are fitted."""
        return np.asarray(self.rows.present[: len(self.curves.y)])

    def without(self, row: int) -> "Target":
        present = self.rows.present & (np.arange(len(self.rows.y)) != row)
        return dataclasses.replace(self, rows=self.rows._replace(present=present))

    def predict(
        self, normal: Normal, control: np.ndarray, log_size: np.ndarray, limit: bool = False
    ) -> Float[np.ndarray, "2 point"]:
        """The mean and std at one draw. Both inputs are in `units`."""
        count, zeros = len(self.rows.y), np.zeros(len(self.rows.y))
        chunks = [np.resize(each, (-(-len(each) // count), count)) for each in (control, log_size)]
        parts = [
            self._conditional(normal, Rows(t, size, zeros, zeros, np.full(count, not limit)))[:2]
            for t, size in zip(*chunks, strict=True)
        ]
        return self.scale * np.hstack(parts)[:, : len(control)]

    def scaling_function(self, normal: Normal, x: np.ndarray) -> Float[np.ndarray, " point"]:
        """f(x), which is the curve of the largest size if all corrections are taken off."""
        return self.predict(normal, x, np.zeros_like(x), limit=True)[0]

    def z_scores(self, normal: Normal) -> Float[np.ndarray, " row"]:
        """Of each row, against the prediction from all others."""
        return self._conditional(normal, self.rows)[2, : len(self.curves.y)]

    def with_fitted_errors(self, normal: Normal) -> Curves:
        errors = self.scale * self._conditional(normal, self.rows)[3, : len(self.curves.y)]
        return self.curves._replace(error=errors).take(self.kept)

    def _conditional(self, normal: Normal, at: Rows) -> np.ndarray:
        return np.asarray(conditional(normal, *jax.device_put((self.prior, self.rows, at), host())))


def host() -> jax.Device:
    """Thousands of small factorisations in a row would only wait for an accelerator."""
    return jax.local_devices(backend="cpu")[0]


def _spans(values: np.ndarray, sizes: np.ndarray) -> Float[np.ndarray, " row"]:
    return pd.Series(values).groupby(sizes).transform(np.ptp).to_numpy()
