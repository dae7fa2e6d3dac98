"""TeNPy's DMRG used well: charges conserved, a start near the answer, and a core to a chain."""

import logging
import warnings

import numpy as np
from tenpy.algorithms.dmrg import TwoSiteDMRGEngine
from tenpy.models.fermions_spinless import FermionChain
from tenpy.models.hubbard import FermiHubbardChain
from tenpy.networks.mps import MPS
from threadpoolctl import threadpool_limits


def ground_state(
    spins: int,
    particles: int,
    interaction: float,
    bond: int,
    accuracy: float,
    potential: np.ndarray,
) -> np.ndarray:
    """Of an open chain, with `particles` of each spin: the energy, then the density."""
    logging.disable(logging.WARNING)
    options = {"L": len(potential), "mu": -potential, "bc_MPS": "finite"}
    if spins == 2:
        model, number = FermiHubbardChain(options | {"U": interaction}), "Ntot"
    else:
        model, number = FermionChain(options | {"V": interaction}), "N"
    # DMRG hardly carries particles through strong disorder, so they start where free ones lie.
    hopping = np.eye(len(potential), k=1) + np.eye(len(potential), k=-1)
    density = np.sum(np.linalg.eigh(np.diag(potential) - hopping)[1][:, :particles] ** 2, axis=1)
    start = ["empty"] * len(potential)
    for site in np.searchsorted(np.cumsum(density), np.arange(particles) + 0.5):
        start[site] = "full"
    sites = model.lat.mps_sites()
    state = MPS.from_product_state(sites, start, unit_cell_width=len(sites))
    settings = {
        "trunc_params": {"chi_max": bond, "svd_min": accuracy / 10},
        "max_E_err": accuracy,
        "max_S_err": 100 * accuracy,
        "max_trunc_err": 1.0,
        "combine": True,
    }
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        energy, state = TwoSiteDMRGEngine(state, model, settings).run()
    return np.r_[energy, state.expectation_value(number)]
