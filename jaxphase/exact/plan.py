"""Which eigensolver serves a batch, in what layout and in what chunks."""

import math
from decimal import Decimal
from typing import NamedTuple

from jaxphase.exact.hamiltonian import TILE, padded_states
from jaxphase.numerics.batch import chunk_size
from jaxphase.numerics.device import memory_budget, on_cpu, require_memory
from jaxphase.numerics.lanczos import STEPS_PER_CHECK

_DENSE_UP_TO = 24  # states
_LEAST_BYTES = 400  # a state
_ADVICE = "Use fewer sites, or a learned functional: jaxphase.dft.ground_state."


class Plan(NamedTuple):
    lattice: tuple[int, int, str, bool]  # the arguments of `hamiltonian.build`
    dense: bool
    chunk: int
    item_bytes: int
    steps: int = 0
    careful_steps: int = 0
    careful_bytes: int = 0
    slots: int = 0

    def for_batch(self, count: int) -> "Plan":
        sites, particles, boundary, _ = self.lattice
        return make_plan(sites, particles, boundary, "dense" if self.dense else "lanczos", count)


def make_plan(sites: int, particles: int, boundary: str, method: str, count: int) -> Plan:
    """The fastest way to solve `count` problems that fits in memory."""
    if method not in ("auto", "dense", "lanczos"):
        raise ValueError(f"method must be 'auto', 'dense' or 'lanczos': got {method!r}")
    lattice = sites, particles, boundary
    states = math.comb(sites, particles)
    job = f"the space of {particles} particles on {sites} sites, {Decimal(states):.3g} states,"
    require_memory(_LEAST_BYTES * states, job, _ADVICE)

    if method == "dense" or (method == "auto" and states <= _DENSE_UP_TO):
        item_bytes = 48 * states**2
        require_memory(item_bytes, f"for method='dense', {job}", "Use method='lanczos'.")
        most = (2**24 if on_cpu() else 2**30) // item_bytes
        return Plan((*lattice, False), True, chunk_size(count, item_bytes, most), item_bytes)

    # Arcs match their states by bit patterns, which hold 62 sites.
    cut = 4 < sites < 63 and _cut_is_faster(states, padded_states(*lattice), count)
    length = padded_states(*lattice) if cut else states
    tables = length * (30 if cut else 12 * sites + 10 * min(particles, sites - particles))
    # A state takes 100 bytes of work space, 4 a step in float32, and 8 a step or slot in float64.
    require_memory(tables + _LEAST_BYTES * length, job, _ADVICE)
    room = (memory_budget() - tables) // length - 100
    steps = _whole_checks(min(40 if states < 200_000 else 48, room // 4))
    slots = min(states, 2 * sites, room // 32)
    careful_steps = _whole_checks(min(320, room // 8 - slots))
    item_bytes = (100 + 4 * steps) * length
    if cut or count < 4:
        chunk = 1
    elif on_cpu():
        lanes = TILE if length > 1000 or count < 256 else 128
        chunk = chunk_size(lanes, item_bytes, lanes)
    else:
        chunk = chunk_size(count, item_bytes, 2**26 // length)
    careful_bytes = (100 + 8 * (careful_steps + slots)) * length
    return Plan(
        (*lattice, cut), False, chunk, item_bytes, steps, careful_steps, careful_bytes, slots
    )


def _cut_is_faster(states: int, padded: int, count: int) -> bool:
    if padded > 3 * states:
        return False
    return count < 12 or (on_cpu() and padded < 1.7 * states)


def _whole_checks(steps: int) -> int:
    return steps // STEPS_PER_CHECK * STEPS_PER_CHECK + 1
