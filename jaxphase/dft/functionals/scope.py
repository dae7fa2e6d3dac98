"""A functional's range of validity, and the refusal of whatever lies outside it."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxphase.models import Lattice
from jaxphase.numerics.arrays import AnyArray, custom_jvp, detach, is_known, xp
from jaxphase.numerics.checks import require

Range = tuple[float, float]

_TRAIN = "Train one: jaxphase.dft.train(jaxphase.dft.sample(model, key{}), key)"


class Scope(NamedTuple):
    """The defaults allow everything."""

    model: str | None = None
    boundaries: tuple[str, ...] = ("open", "ring")
    interactions: tuple[Range, ...] = ((-math.inf, math.inf),)
    fillings: Range = (0, 2)  # particles per site
    temperatures: tuple[Range, ...] = ((0, math.inf),)  # none, if it learned ground states
    sites: int | None = None  # the only length, if it is not semi-local

    @staticmethod
    def of(models: list[Lattice], temperatures: list, sites: int | None, margin: float) -> "Scope":
        """What the training data span, and fillings within `margin` per spin of theirs."""
        fillings = [sum(model.species) / model.sites for model in models]
        spins = len(models[0].species)
        margin *= spins
        return Scope(
            type(models[0]).__name__,
            tuple(sorted({str(model.boundary) for model in models})),
            _ranges([model.interaction for model in models], lambda V: V / spins),
            (max(min(fillings) - margin, 0), min(max(fillings) + margin, spins)),
            _ranges(temperatures, lambda T: -6 / (1 + T)) if temperatures else (),
            sites,
        )

    def __str__(self) -> str:
        symbol = "U" if self.model == "Hubbard" else "V"
        parts = [f"{self.model} {' or '.join(self.boundaries)}"]
        parts += [f"{self.sites} sites"] if self.sites else []
        parts += [_words(symbol, self.interactions), _words("filling", (self.fillings,))]
        return ", ".join([*parts, _words("T", self.temperatures or ((0, 0),))])

    @property
    def spans_temperatures(self) -> bool:
        return _spans(self.temperatures)

    def admit(
        self, model: Lattice, temperature: AnyArray | None, waived: AnyArray
    ) -> tuple[Lattice, AnyArray | None]:
        """Both back, checked. `waived` lifts the ranges of the interaction, filling and T."""
        if self.model is None:
            return model, temperature
        thermal = temperature is not None
        train = _TRAIN.format(", temperature_range=(low, high)" * thermal)
        for matches, asked in [
            (type(model).__name__ == self.model, f"a {type(model).__name__} model"),
            (thermal == bool(self.temperatures), "thermal states" if thermal else "ground states"),
            (model.boundary in self.boundaries, f"boundary={model.boundary!r}"),
            (self.sites in (None, model.sites), f"{model.sites} sites"),
        ]:
            require(None, matches, f"this functional was trained for {self}, not {asked}. {train}.")

        interaction = _fixed_unless_spanned(model.symbol, model.interaction, self.interactions)
        filling = xp.asarray(sum(model.species) / model.sites)
        checks: list[tuple] = [(model.symbol, interaction, self.interactions, waived)]
        checks += [("filling", filling, (self.fillings,), waived.all())]
        if temperature is not None:
            temperature = _fixed_unless_spanned("T", temperature, self.temperatures)
            checks += [("T", temperature, self.temperatures, waived.all())]
        for name, values, ranges, lifted in checks:
            holds = _inside(values, ranges) | lifted
            message = f"{_outlier(name, values, ranges, holds)} this functional's range, "
            message += f"{_words(name, ranges)}. {train}, or go on knowingly with extrapolate=True."
            message += " For T = 0, call ground_state." * (name == "T" and is_known(values == 0))
            interaction = require(interaction, holds, message)
        return model.with_interaction(interaction), temperature


def _ranges(
    samples: Sequence[Float[AnyArray, " sample"]], scale: Callable[[np.ndarray], np.ndarray]
) -> tuple[Range, ...]:
    """The values, joined wherever they lie within 1 of each other on `scale`."""
    values = np.unique(np.concatenate(samples))
    runs = np.split(values, np.flatnonzero(np.diff(scale(values)) > 1 + 1e-9) + 1)
    return tuple((float(run[0]), float(run[-1])) for run in runs)


def _spans(ranges: tuple[Range, ...]) -> bool:
    return all(high > low for low, high in ranges)


def _inside(value: AnyArray, ranges: tuple[Range, ...]) -> AnyArray:
    value, (low, high) = xp.expand_dims(value, -1), np.transpose(ranges)
    slack = 1e-6 * abs(value)
    return xp.any((value + slack >= low) & (value - slack <= high), axis=-1)


def _outlier(name: str, values: AnyArray, ranges: tuple[Range, ...], holds: AnyArray) -> str:
    """Such as "T = 0.1 is below". Under `jit` the value is not known yet."""
    if not is_known(~holds):
        return f"{name} is outside"
    value = float(xp.ravel(detach(values))[holds.argmin()])
    side = "below" if value < ranges[0][0] else "above" if value > ranges[-1][1] else "outside"
    return f"{name} = {value:.7g} is {side}"


def _words(name: str, ranges: tuple[Range, ...]) -> str:
    def one(low: float, high: float) -> str:
        if high == math.inf:
            return f"{name} ≥ {low:g}"
        return f"{name} = {low:g}" if low == high else f"{low:g} ≤ {name} ≤ {high:g}"

    return " or ".join(one(*each) for each in ranges)


def _fixed_unless_spanned(name: str, value: AnyArray, ranges: tuple[Range, ...]) -> AnyArray:
    return value if _spans(ranges) else _constant(name, value)


@functools.partial(custom_jvp, nondiff_argnums=(0,))
def _constant(name: str, value: AnyArray) -> AnyArray:
    return value


@_constant.defjvp
def _refuse_derivative(name: str, *_: tuple) -> tuple:
    raise ValueError(
        f"a functional trained at a single {name} has no derivative in {name}. Train over a range."
    )
