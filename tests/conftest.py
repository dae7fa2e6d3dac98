import json
from pathlib import Path

import jax
import pytest

import jaxphase as jp

DATA = Path(__file__).parent / "data"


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


def with_models(cases):
    kinds = {"spinless": jp.Spinless, "hubbard": jp.Hubbard}
    fields = "sites", "particles", "interaction", "boundary", "flux"
    return [case | {"model": kinds[case["model"]](*map(case.get, fields))} for case in cases]
