"""Which eigensolver serves a batch, in what layout and in what chunks."""

from decimal import Decimal
from typing import Literal, NamedTuple

from jaxphase.exact.hamiltonian import Hamiltonian
from jaxphase.exact.layouts import build, cut_length
from jaxphase.exact.number_operators import LONGEST_TABLE
from jaxphase.exact.regions import TILE, cover
from jaxphase.exact.sector import TOO_LARGE, Sector
from jaxphase.numerics.batch import Chunks, chunks_for
from jaxphase.numerics.device import memory_budget, on_cpu, require_memory
from jaxphase.numerics.lanczos import STEPS_PER_BLOCK

Method = Literal["auto", "dense", "lanczos"]

_DENSE_STATES_PER_EIGENVALUE = 24
_MOST_BLOCK_STATES = 200_000  # beyond it a block no longer fits in the cache
_LEAST_BYTES = 400  # per basis state


class Job(NamedTuple):
    """What is asked of each problem."""

    sector: Sector
    method: str
    eigenvalues: int = 1
    correlations: bool = False


class Plan(NamedTuple):
    job: Job
    dense: bool
    cut: bool
    chunks: Chunks
    steps: int = 0
    # For Lanczos with deflation, which takes one problem at a time.
    deflated_chunks: Chunks = Chunks(1, 1)
    deflated_steps: int = 0
    slots: int = 0

    @property
    def hamiltonian(self) -> Hamiltonian:
        return build(self.job.sector, self.cut)


def describe(sector: Sector) -> str:
    particles = " + ".join(map(str, sector.species))
    return (
        f"the space of {particles} particles on {sector.sites} sites, "
        f"{Decimal(sector.states):.3g} states,"
    )


def dense_bytes(sector: Sector) -> int:
    return 48 * (1 + sector.is_complex) * sector.states**2


def make_plan(job: Job, count: int) -> Plan:
    """The fastest way to solve `count` problems that fits in memory."""
    sector, states = job.sector, job.sector.states
    if job.method not in ("auto", "dense", "lanczos"):
        raise ValueError(f"method must be 'auto', 'dense' or 'lanczos': got {job.method!r}")
    require_memory(_LEAST_BYTES * states, describe(sector), TOO_LARGE)
    if job.method == "lanczos" or (
        job.method == "auto" and states > _DENSE_STATES_PER_EIGENVALUE * job.eigenvalues
    ):
        return _lanczos_plan(job, count)
    item_bytes = dense_bytes(sector)
    if job.method == "dense":
        purpose, advice = "method='dense'", "Use method='auto', and for a spectrum a small `count`."
    else:
        purpose, advice = f"{job.eigenvalues:,} eigenvalues", "Ask for a few, as with count=10."
    require_memory(item_bytes, f"for {purpose}, {describe(sector)}", advice)
    most = (2**24 if on_cpu() else 2**30) // item_bytes
    return Plan(job, True, False, chunks_for(count, item_bytes, most))


def _lanczos_plan(job: Job, count: int) -> Plan:
    sector, states = job.sector, job.sector.states
    cut = _cut_is_faster(sector, count)
    length = cut_length(sector) if cut else states
    tables = length * (15 * _blocks(sector) if cut else _table_bytes(sector))
    # A real entry takes 100 bytes of work space, 4 a step in float32, 8 a step or slot in float64.
    entries, work = length * (1 + sector.is_complex), 100 + 20 * (job.eigenvalues - 1)
    if job.correlations:
        work += 25 * sector.sites * max(1, *(n // (sector.sites - n + 1) for n in sector.species))
    require_memory(tables + (_LEAST_BYTES - 100 + work) * entries, describe(sector), TOO_LARGE)
    room = (memory_budget() - tables) // entries - work
    steps = _whole_blocks(min(_cycle_length(job), room // 4))
    # Small clusters, as at t = 0, often have large multiplets, and can afford them.
    likely = max(2 * sector.sites, 2**18 // entries * (job.eigenvalues == 1))
    partners = min(likely, room // 32, max(64, 2**24 // entries))
    slots = min(states, job.eigenvalues - 1 + partners)
    deflated_steps = _whole_blocks(min(320, room // 8 - (slots - job.eigenvalues)))
    item_bytes = (work + 4 * steps) * entries
    if cut or count < 4:
        chunks = Chunks(1, item_bytes)
    elif on_cpu():
        lanes = TILE if length > 1000 or count < 256 else 128
        chunks = chunks_for(lanes, item_bytes, lanes)
    else:
        chunks = chunks_for(count, item_bytes, 2**26 // length)
    deflated = Chunks(1, (work + 8 * (deflated_steps + slots)) * entries)
    return Plan(job, False, cut, chunks, steps, deflated, deflated_steps, slots)


def block_plan(job: Job, count: int) -> tuple[int, Chunks] | None:
    """Where subspace iteration beats Lanczos: the vectors of one problem, and the chunks."""
    sector = job.sector
    width = max(8, 1 << (2 * job.eigenvalues - 1).bit_length())
    # Sixteen columns vectorise. More leave the cache, and wait for the slowest problem.
    problems = min(max(1, 16 // width), 1 << max(count - 1, 0).bit_length())
    item_bytes = 60 * (1 + sector.is_complex) * width * sector.states
    fits = sector.states * _table_bytes(sector) + problems * item_bytes <= memory_budget()
    pays = on_cpu() and job.eigenvalues > 1 and 6 * width <= sector.states <= _MOST_BLOCK_STATES
    return (width, Chunks(problems, item_bytes)) if fits and pays else None


def _table_bytes(sector: Sector) -> int:
    """For each state of a lattice that is not cut, while they are being built."""
    return 12 * min(sector.sites, LONGEST_TABLE) + 50 * sector.most_hops


def _cycle_length(job: Job) -> int:
    """Excited states, spins and planes have small gaps, which restarts are slow to resolve."""
    if job.eigenvalues > 1:
        return 80
    if len(job.sector.species) == 2 or not job.sector.is_chain:
        return 64
    return 40 if job.sector.states < 200_000 else 48


def _cut_is_faster(sector: Sector, count: int) -> bool:
    if len(sector.species) == 2:
        return count < 12 or (on_cpu() and sector.states > 3000)
    # Regions match their states by bit patterns, which hold 62 sites.
    if not 4 < sector.sites < 63:
        return False
    # A batch of whole lattices needs neither padding nor permutations, but waits for its slowest.
    padding = cut_length(sector) / sector.states
    usable = padding <= 3 and _blocks(sector) <= 10
    return usable and (count < 12 or (on_cpu() and padding < 1.7 and sector.states > 8000))


def _blocks(sector: Sector) -> int:
    return 2 if len(sector.species) == 2 else len(cover(sector.graph, *sector.species).regions)


def _whole_blocks(steps: int) -> int:
    return steps // STEPS_PER_BLOCK * STEPS_PER_BLOCK + 1
