import json
from pathlib import Path

import jax
import pytest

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
    if "ground_case" in metafunc.fixturenames:
        cases = json.loads((DATA / "spinless_ground_states.json").read_text())
        names = [f"{c['sites']}-{c['particles']}-V{c['interaction']}" for c in cases]
        metafunc.parametrize("ground_case", cases, ids=names)
