"""The scaling form y = L^κ [f(x) + L^−ω g(x) + …], x = (T − Tc) L^(1/ν), as a Gaussian process.

f is a Gaussian process, as in Harada, Phys. Rev. E 84, 056704 (2011). So is each term that an
expert would check for by hand, with an amplitude that may be anywhere from negligible to dominant:

- corrections to scaling, in powers of L^−ω. Their likeliest forms, which shift or stretch x or
  scale y, have parameters of their own;
- a non-linear scaling field, and terms in powers of T − Tc, which narrow the window around Tc;
- a regular background;
- a smooth departure of each size from the others, which drops the smallest sizes if it is large,
  and allows for errors that are correlated along a curve, as after reweighting.

Every parameter is a function of one standard normal variable, and that function is its prior.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float
from tinygp import kernels

from jaxphase.numerics.arrays import AnyArray, xp

_FLOOR = 1e-5  # of the noise, in units of f's spread: it keeps the covariance positive definite


class Rows(NamedTuple):
    """One target's curves. The control spans −1 to 1, and the largest size is 1."""

    control: Float[AnyArray, " row"]
    log_size: Float[AnyArray, " row"]
    y: Float[AnyArray, " row"]
    error: Float[AnyArray, " row"]
    present: Bool[AnyArray, " row"]  # if not, it is padding, or is a point (x, f(x)) of the limit


class Parameters(NamedTuple):
    # Those that all targets share.
    location: Array
    nu: Array
    omega: Array
    bend: Array  # of the scaling field
    # Those of one target.
    exponent: Array
    shift: Array  # of x, by the leading correction at the smallest size
    stretch: Array  # of log x
    gain: Array  # of log y
    background: Array
    tilt: Array  # of the log of the noise, along x
    x_scale: Array  # beyond which x is read on a logarithmic scale
    y_scale: Array  # the same for y
    length: Array  # of f's kernel
    amplitude: Array  # of f. The rest are those of the other terms.
    correction: Array
    analytic: Array
    window: Array
    small_sizes: Array
    correlated: Array  # in units of the error bars
    error_bars: Array  # their factor
    noise: Array


SHARED = 4
# For each parameter: its median, and the std of its logarithm. One whose median is 0 has heavy
# tails instead, and is the second number times a sinh. Set by `benchmarks.scaling tuning`.
PRIOR = {
    "location": (0, 0.8),
    "nu": (1, 0.7),
    "omega": (1.3, 0.5),
    "bend": (0, 0.15),
    "exponent": (0, 1),
    "shift": (0, 0.05),
    "stretch": (0, 0.05),
    "gain": (0, 0.05),
    "background": (0, 0.05),
    "tilt": (0, 0.5),
    "x_scale": (0.4, 1),
    "y_scale": (1, 2),
    "length": (1.8, 0.6),
    "amplitude": (1, 0.8),
    "correction": (0.02, 1.7),
    "analytic": (0.02, 2),
    "window": (0.003, 2),
    "small_sizes": (5e-4, 2.5),
    "correlated": (0.15, 1.5),
    "error_bars": (1, 0.2),
    "noise": (2e-4, 2.5),
}


class Prior(NamedTuple):
    centre: Float[AnyArray, " parameter"]
    spread: Float[AnyArray, " parameter"]

    @classmethod
    def of(cls, **changed: tuple[float, float]) -> "Prior":
        """A spread of 0 fixes a parameter."""
        return cls(*np.array([(PRIOR | changed)[name] for name in Parameters._fields], float).T)

    def parameters(self, normal: Float[AnyArray, "... parameter"]) -> Parameters:
        signed = np.array([PRIOR[name][0] == 0 for name in Parameters._fields])
        values = xp.where(
            signed,
            self.centre + self.spread * xp.sinh(normal),
            self.centre * xp.exp(self.spread * normal),
        )
        return Parameters(*xp.moveaxis(values, -1, 0))


class Scaled(NamedTuple):
    """Rows in the variables in which the process is stationary."""

    x: Float[Array, " row"]
    y: Float[Array, " row"]
    slope: Float[Array, " row"]  # of y, by the measured value
    terms: Float[Array, "row term"]  # the factors of f and its corrections
    own: Float[Array, " row"]  # the std of a size's own departure
    log_size: Float[AnyArray, " row"]


class Process(NamedTuple):
    """At one draw of the parameters, and standardised on these rows."""

    p: Parameters
    rows: Rows

    @property
    def background(self) -> Array:
        """Only a target that grows with L has one, since it must fade beside f."""
        return self.p.background * jax.nn.sigmoid(20 * self.p.exponent)

    def variables(self, rows: Rows) -> tuple[Array, Array, Array, Array]:
        """x, the factor that scales y, the scaling field, and the leading correction L^−ω."""
        p, distance = self.p, rows.control - self.p.location
        field = distance * jnp.exp(p.bend * jnp.arcsinh(distance))
        correction = jnp.exp(-p.omega * (rows.log_size - self.rows.log_size.min()))
        x = field * jnp.exp(rows.log_size / p.nu + p.stretch * correction) + p.shift * correction
        x = jnp.where(rows.present, x, rows.control)
        field, correction = field * rows.present, correction * rows.present
        return x, jnp.exp(-p.exponent * rows.log_size - p.gain * correction), field, correction

    def moments(self) -> tuple[Array, Array]:
        x, factor, *_ = self.variables(self.rows)
        y = (self.rows.y - self.background) * factor
        warped = jnp.arcsinh(jnp.stack([x / self.p.x_scale, y / self.p.y_scale]))
        return warped.mean(1, where=self.rows.present), warped.std(1, where=self.rows.present)

    def scaled(self, rows: Rows) -> Scaled:
        p, (mean, std) = self.p, self.moments()
        x, factor, field, correction = self.variables(rows)
        y = (rows.y - self.background) * factor
        steepness = 1 / (jnp.sqrt(y**2 + p.y_scale**2) * std[1])
        terms = [
            p.amplitude * jnp.ones_like(x),
            p.correction * correction,
            p.correction * correction**2 / 2,
            p.analytic * field,
            p.window * field**2,
        ]
        own = (p.small_sizes * correction**2) ** 2
        own += (p.correlated * rows.error * factor * steepness) ** 2
        return Scaled(
            x=(jnp.arcsinh(x / p.x_scale) - mean[0]) / std[0],
            y=(jnp.arcsinh(y / p.y_scale) - mean[1]) / std[1],
            slope=factor * steepness,
            terms=jnp.stack(terms, axis=1),
            own=jnp.sqrt(own + 1e-30),
            log_size=rows.log_size,
        )

    def covariance(self, a: Scaled, b: Scaled) -> Float[Array, "a b"]:
        smooth = kernels.ExpSquared(self.p.length)(a.x, b.x)
        own = jnp.outer(a.own, b.own) * (a.log_size[:, None] == b.log_size)
        trend = self.p.amplitude**2 * (1 + jnp.outer(a.x, b.x))
        return smooth * (a.terms @ b.terms.T + own) + trend

    def noise(self, scaled: Scaled) -> Float[Array, " row"]:
        """Its variance, for these rows."""
        p = self.p
        bars = p.error_bars * self.rows.error * scaled.slope
        return bars**2 + (p.noise * jnp.exp(p.tilt * scaled.x)) ** 2 + _FLOOR**2

    def data(self) -> tuple[Scaled, Float[Array, "row row"]]:
        """The rows, and their covariance with the noise. An absent row stands apart."""
        rows, scaled = self.rows, self.scaled(self.rows)
        covariance = self.covariance(scaled, scaled) * rows.present * rows.present[:, None]
        covariance += jnp.diag(jnp.where(rows.present, self.noise(scaled), 1))
        return scaled._replace(y=scaled.y * rows.present), covariance


@jax.jit
def likelihood(
    normal: Float[Array, " parameter"], prior: Prior, rows: Rows
) -> Float[Array, " packed"]:
    """−log of the marginal likelihood, and then its gradient."""

    def surrogate(normal: Array) -> tuple[Array, Array]:
        scaled, covariance = Process(prior.parameters(normal), rows).data()
        whitener = _whitener(jax.lax.stop_gradient(covariance))
        white = whitener @ jax.lax.stop_gradient(scaled.y)
        alpha, precision = white @ whitener, whitener.T @ whitener
        jacobian = jnp.sum(jnp.log(scaled.slope) * rows.present)
        value = white @ white / 2 - jnp.log(jnp.diag(whitener)).sum() - jacobian
        # It has the value's gradient, and spares the derivative of the factorisation.
        linear = jnp.sum((precision - jnp.outer(alpha, alpha)) * covariance) / 2 + alpha @ scaled.y
        return linear - jacobian, value

    gradient, value = jax.grad(surrogate, has_aux=True)(normal)
    return jnp.append(value, gradient)


@jax.jit
def conditional(
    normal: Float[Array, " parameter"], prior: Prior, rows: Rows, at: Rows
) -> Float[Array, "4 row"]:
    """The target's mean and std at as many other rows, and the rows' own z-scores and noise."""
    process = Process(prior.parameters(normal), rows)
    (known, covariance), new = process.data(), process.scaled(at)
    whitener = _whitener(covariance)
    white = whitener @ known.y
    cross = whitener @ (process.covariance(known, new) * rows.present[:, None])
    variance = jnp.diag(process.covariance(new, new)) - jnp.sum(cross**2, axis=0)
    (_, centre), (_, spread) = process.moments()
    warped, unit = centre + spread * (white @ cross), process.p.y_scale / process.variables(at)[1]
    std = jnp.sqrt(jnp.maximum(variance, 0)) * spread * unit * jnp.cosh(warped)
    z_scores = white @ whitener / jnp.linalg.norm(whitener, axis=0)
    noise = jnp.sqrt(process.noise(known)) / known.slope
    return jnp.stack([process.background + unit * jnp.sinh(warped), std, z_scores, noise])


def _whitener(covariance: Float[Array, "row row"]) -> Float[Array, "row row"]:
    """L⁻¹, where LLᵀ is the covariance."""
    factor = jnp.linalg.cholesky(covariance, symmetrize_input=False)
    return jax.scipy.linalg.solve_triangular(factor, jnp.eye(len(factor)), lower=True)
