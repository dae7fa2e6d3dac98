"""The kernel search to level 3, beside the same search in scikit-learn without restarts."""

import warnings
from collections.abc import Iterator

import numpy as np

import jaxphase as jp
from benchmarks.timing import Row, clock, clock_from_cold
from jaxphase.numerics.allocation import cores
from jaxphase.studies.magnet import mean_field_table

SSH = "tests/data/ssh_weak_coupling.csv"


def run(with_peer: bool) -> Iterator[Row]:
    tables = [("SSH band", np.loadtxt(SSH, delimiter=",", skiprows=1), with_peer)]
    for shape, noise in ((22, 15), 0), ((22, 15), 1e-3), ((28, 25), 0), ((28, 25), 1e-3):
        table = np.column_stack(list(mean_field_table(*shape).values()))
        table[:, 2] += (
            noise * np.ptp(table[:, 2]) * np.random.default_rng(0).normal(size=len(table))
        )
        tables.append(("magnet" + f" with {noise:.1%} noise" * (noise > 0), table, with_peer))
    # On this one scikit-learn does not finish in 20 minutes.
    mixed = np.loadtxt("tests/data/mixed_one_phase.csv", delimiter=",", skiprows=1)
    for name, table, beside in [*tables, ("mixed polaron", mixed, False)]:
        yield _search(f"{name}, {len(table)} points", table[:, :-1], table[:, -1], beside)


def _search(job: str, x: np.ndarray, y: np.ndarray, with_peer: bool) -> Row:
    ours = clock_from_cold(lambda: jp.gp.search(x, y), repeats=2)
    accuracy = f"log ML {ours.result.log_likelihood:.0f}"
    if ours.result.roughness.any():
        accuracy += f" ({jp.gp.search(x, y, robust=False).log_likelihood:.0f} if not robust)"
    if not with_peer:
        return Row(job, 1, ours, None, accuracy)
    peer = clock(lambda: _scikit_learn(x, y), repeats=int(len(y) < 500))
    return Row(job, 1, ours, peer, f"{accuracy}; peer {peer.result:.0f}")


def _scikit_learn(x: np.ndarray, y: np.ndarray) -> float:
    """The winner's log marginal likelihood, with each level's candidates spread over the cores."""
    from joblib import Parallel, delayed
    from sklearn.gaussian_process import kernels

    wide, ones = (1e-8, 1e8), np.ones(x.shape[1])
    bases = [
        kernels.DotProduct(1.0, wide),
        kernels.RBF(ones, wide),
        kernels.Matern(ones, wide, nu=2.5),
        kernels.RationalQuadratic(1.0, 1.0, wide, wide),
    ]
    scaled = [kernels.ConstantKernel(1.0, wide) * base for base in bases]
    standard = (x - x.mean(axis=0)) / x.std(axis=0)
    candidates, noise, winners = scaled, kernels.WhiteKernel(1e-4, (1e-13, 1)), []
    with Parallel(cores()) as parallel:
        for _ in range(4):
            fits = parallel(delayed(_fit)(kernel + noise, standard, y) for kernel in candidates)
            winners.append(max(fits, key=lambda fit: fit[0]))
            best, noise = winners[-1][2].k1, winners[-1][2].k2
            candidates = [best + term for term in scaled] + [best * base for base in bases]
    return max(winners, key=lambda fit: fit[0])[1] - len(y) * np.log(y.std())


def _fit(kernel: object, x: np.ndarray, y: np.ndarray) -> tuple:
    from sklearn.gaussian_process import GaussianProcessRegressor

    with warnings.catch_warnings(action="ignore"):
        try:
            fit = GaussianProcessRegressor(kernel, alpha=0, normalize_y=True).fit(x, y)
        except np.linalg.LinAlgError:
            return -np.inf, -np.inf, kernel
    likelihood = fit.log_marginal_likelihood_value_
    return likelihood - len(fit.kernel_.theta) * np.log(len(y)) / 2, likelihood, fit.kernel_
