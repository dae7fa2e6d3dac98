"""The transitions paper on the mean-field magnet."""

import numpy as np

from jaxphase import plot, transitions
from jaxphase.models import MeanFieldHeisenberg
from jaxphase.studies.report import Report, Row, located, panels


def mean_field_table(magnetisations: int = 22, temperatures: int = 15) -> dict[str, np.ndarray]:
    """The free energy on a grid in the paramagnet, well above its transition at 1.25."""
    m, T = np.meshgrid(
        np.linspace(-1.25, 1.25, magnetisations), np.linspace(1.47, 2.08, temperatures)
    )
    free_energy = np.asarray(MeanFieldHeisenberg().free_energy(m, T))
    return {"m": m.ravel(), "T": T.ravel(), "f": free_energy.ravel()}


def free_energy(quick: bool = False) -> Report:
    """Fig. 4: the free energy and the order parameter below Tc, from 330 points above it."""
    magnet = MeanFieldHeisenberg()
    found = transitions.locate(mean_field_table(), target="f", minimize="m", scan={"T": (0.9, 2.1)})
    figure, (wells, order) = panels(1, 2)
    m, temperatures = np.linspace(-1.25, 1.25, 25), np.array([[1.8], [1.25], [1.0]])
    exact = {f"T = {T:g}": magnet.free_energy(m, T) for T in temperatures[:, 0]}
    plot.bands(m, exact, found.fit.predict({"m": m, "T": temperatures}).mean, wells)
    wells.set(xlabel="m", ylabel="f", title="exact (lines), and from T ≥ 1.47")

    def magnetisation(T: np.ndarray) -> np.ndarray:
        return np.sqrt(3 * np.maximum(magnet.Tc / T - 1, 0) * (T / magnet.Tc) ** 3)

    T = np.linspace(0.9, 2.1, 241)
    for sign, label in (1, "exact"), (-1, None):
        order.plot(T, sign * magnetisation(T), color=plot.BLACK, linewidth=1, label=label)
    plot.order_parameter(found, order)
    cold = transitions.minimum(found.fit, "m", {"T": 1.0}).location
    rows = [
        Row("Tc", "about 1.25", located(found), f"{magnet.Tc:.4f}"),
        Row("|m| at T = 1", "", f"{abs(cold):.4f}", f"{magnetisation(np.array(1.0)):.4f}"),
    ]
    return Report("The mean-field Heisenberg magnet (transitions paper, Fig. 4)", figure, rows)
