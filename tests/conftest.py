import json
import os
import re
from pathlib import Path

import jax
import pytest

import jaxphase as jp

DATA = Path(__file__).parent / "data"

# Most of the suite's time is compilation, which these shorten. Later versions lack the second.
os.environ["XLA_FLAGS"] = os.getenv("XLA_FLAGS", "") + " --xla_backend_optimization_level=1"
if jax.__version_info__ < (0, 11):
    os.environ["XLA_FLAGS"] += " --xla_cpu_use_fusion_emitters=false"

SUBJECTS = {
    "transitions": r"transitions|gp[/.]|kernels\.md|test_cli",
    "dft": r"dft|(functionals|training)\.md|README",
    "polaron": "polaron",
    "finite_size": r"finite_size|collapse\.md",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests of one subject share a worker, and so what it has compiled or trained."""
    for item in items:
        subjects = [name for name, pattern in SUBJECTS.items() if re.search(pattern, item.nodeid)]
        item.add_marker(pytest.mark.xdist_group(subjects[0] if subjects else item.path.name))


@pytest.fixture(scope="session")
def data_folder():
    return DATA


@pytest.fixture(scope="session")
def compilations():
    """A list that grows whenever XLA compiles a program."""
    events = []

    def record(event, duration, **_):
        if event.endswith("backend_compile_duration"):
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(record)
    return events


def pytest_generate_tests(metafunc):
    """A test that asks for `ground_case` or `thermal_case` runs on each, with its model built."""
    for kind in "ground", "thermal":
        if f"{kind}_case" in metafunc.fixturenames:
            cases = json.loads((DATA / f"{kind}_states.json").read_text())
            names = [f"{c['model']}-{c['sites']}-{c['interaction']}" for c in cases]
            metafunc.parametrize(f"{kind}_case", with_models(cases), ids=names)


@pytest.fixture(scope="session")
def dmrg_cases():
    return with_models(json.loads((DATA / "dmrg.json").read_text()))


def with_models(cases):
    kinds = {"spinless": jp.Spinless, "hubbard": jp.Hubbard}
    fields = "sites", "particles", "interaction", "boundary", "flux"
    return [case | {"model": kinds[case["model"]](*map(case.get, fields))} for case in cases]
