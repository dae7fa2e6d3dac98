"""What a functional has learned, and the refusal of everything else."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jaxphase.dft.data import Examples
from jaxphase.models import Lattice
from jaxphase.numerics.checks import AnyArray, require

Range = tuple[float, float]

_TRAIN = "Train one: jaxphase.dft.train(jaxphase.dft.sample({}, key{}), key)"


class Scope(NamedTuple):
    """The defaults allow everything."""

    model: str | None = None
    boundaries: tuple[str, ...] = ("open", "ring")
    interactions: tuple[Range, ...] = ((-math.inf, math.inf),)
    fillings: Range = (0, 2)  # particles a site
    temperatures: tuple[Range, ...] = ((0, math.inf),)  # none, if it learned ground states
    sites: int | None = None  # the only length, if it is not semi-local

    @staticmethod
    def of(parts: Sequence[Examples], sites: int | None, margin: float) -> "Scope":
        """What `parts` span, and fillings within `margin` a spin of theirs."""
        models = [part.model for part in parts]
        fillings = [sum(model.species) / model.sites for model in models]
        spins = len(models[0].species)
        margin *= spins
        temperatures = [part.temperature for part in parts if part.temperature is not None]
        return Scope(
            type(models[0]).__name__,
            tuple(sorted({model.boundary for model in models})),
            _ranges([model.interaction for model in models], lambda V: V / spins),
            (max(min(fillings) - margin, 0), min(max(fillings) + margin, spins)),
            _ranges(temperatures, lambda T: -6 / (1 + T)) if temperatures else (),
            sites,
        )

    def __str__(self) -> str:
        symbol = "U" if self.model == "Hubbard" else "V"
        return ", ".join(
            [
                f"{self.model} {' or '.join(self.boundaries)}",
                *([f"{self.sites} sites"] if self.sites else []),
                _words(symbol, self.interactions),
                _words("filling", (self.fillings,)),
                _words("T", self.temperatures or ((0, 0),)),
            ]
        )

    @property
    def spans_temperatures(self) -> bool:
        return _spans(self.temperatures)

    def admit(
        self, model: Lattice, temperature: AnyArray | None, waived: AnyArray | bool
    ) -> tuple[Lattice, AnyArray | None]:
        """Both back, checked. `waived` lifts the ranges of the interaction, filling and T."""
        if self.model is None:
            return model, temperature
        thermal = temperature is not None
        train = _TRAIN.format("model", ", temperature_range=(low, high)" * thermal)

        def refusal(asked: str, advice: str = f"{train}.") -> str:
            return f"this functional learned {self}: not {asked}. {advice}"

        for matches, asked in [
            (type(model).__name__ == self.model, f"a {type(model).__name__} model"),
            (thermal == bool(self.temperatures), "thermal states" if thermal else "ground states"),
            (model.boundary in self.boundaries, f"boundary={model.boundary!r}"),
            (self.sites in (None, model.sites), f"{model.sites} sites"),
        ]:
            require(None, matches, refusal(asked))

        beyond = f"{train}, or go on knowingly with extrapolate=True."
        interaction, filling = model.interaction, sum(model.species) / model.sites
        if not _spans(self.interactions):
            interaction = _constant(model.symbol, interaction)
        if thermal and not self.spans_temperatures:
            temperature = _constant("T", temperature)
        for holds, asked in [
            (_inside(interaction, self.interactions), f"another {model.symbol}"),
            (_inside(filling, (self.fillings,)), f"a filling of {filling:.3g}"),
            (not thermal or _inside(temperature, self.temperatures).all(), "another temperature"),
        ]:
            interaction = require(interaction, holds | waived, refusal(asked, beyond))
        return model.with_interaction(interaction), temperature


def _ranges(
    samples: list[Float[AnyArray, " sample"]], scale: Callable[[np.ndarray], np.ndarray]
) -> tuple[Range, ...]:
    """The values, joined wherever they lie within 1 of each other on `scale`."""
    values = np.unique(np.concatenate(samples))
    runs = np.split(values, np.flatnonzero(np.diff(scale(values)) > 1 + 1e-9) + 1)
    return tuple((float(run[0]), float(run[-1])) for run in runs)


def _spans(ranges: tuple[Range, ...]) -> bool:
    return all(high > low for low, high in ranges)


def _inside(value: AnyArray, ranges: tuple[Range, ...]) -> AnyArray:
    slack = 1e-6 * abs(value)
    return sum((value + slack >= low) & (value - slack <= high) for low, high in ranges) > 0


def _words(name: str, ranges: tuple[Range, ...]) -> str:
    def one(low: float, high: float) -> str:
        if high == math.inf:
            return f"{name} ≥ {low:g}"
        return f"{name} = {low:g}" if low == high else f"{low:g} ≤ {name} ≤ {high:g}"

    return " or ".join(one(*each) for each in ranges)


def _constant(name: str, value: AnyArray) -> AnyArray:
    """`value`, which raises if it is differentiated."""

    def refuse(*_: object) -> tuple:
        raise ValueError(
            f"a functional learned at a single {name} has no derivative in {name}. "
            "Train one over a range."
        )

    if not isinstance(value, jax.core.Tracer):
        return value
    identity = jax.custom_jvp(lambda value: value)
    identity.defjvp(refuse)
    return identity(value)
