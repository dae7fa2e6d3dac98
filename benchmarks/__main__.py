"""Run benchmarks beside their peers, from the root of the checkout."""

import argparse
import importlib
import os
import platform
from importlib import metadata
from pathlib import Path

PEERS = {
    "exact": ["quspin", "scipy"],
    "hubbard": ["quspin", "scipy"],
    "graphs": ["quspin", "scipy"],
    "spectra": ["quspin", "scipy"],
    "polaron": [],  # ggce needs NumPy 1, and so a Python of its own
    "functional": ["physics-tenpy"],
    "long": [],
    "training": [],
    "search": ["scikit-learn"],
    "transitions": [],
    "commands": [],
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(PEERS)}; by default all")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    parser.add_argument("--out", type=Path, default=Path("build"), help="for the JSON and the plot")
    options = parser.parse_args()
    names, with_peers = options.names or list(PEERS), not options.alone
    if unknown := set(names) - set(PEERS):
        parser.error(f"there is no benchmark {unknown.pop()!r}")
    try:
        peers = {
            peer: metadata.version(peer) for name in names for peer in PEERS[name] * with_peers
        }
    except metadata.PackageNotFoundError as missing:
        parser.error(f"{missing.name} is missing: pip install '.[benchmarks]', or pass --alone")
    if "polaron" in names and with_peers and "GGCE_PYTHON" not in os.environ:
        parser.error("set GGCE_PYTHON to a Python that has ggce installed, or pass --alone")
    options.out.mkdir(parents=True, exist_ok=True)

    os.environ["TQDM_DISABLE"] = "1"
    # Imported late, because the peers' worker processes import this file too.
    import jax

    from benchmarks import report
    from jaxphase.numerics.allocation import cores
    from jaxphase.numerics.device import devices

    versions = {"Python": platform.python_version(), "jax": jax.__version__} | peers
    print(f"{cores()} {platform.machine()} cores;", ", ".join(map(" ".join, versions.items())))
    records = []
    for name in names:
        for backend in dict.fromkeys([jax.default_backend(), "cpu"]):
            with jax.default_device(backend):
                device = f"{len(devices())} x {devices()[0].device_kind}"
                print(f"\n{name}, on {device}\n\n{report.HEADER}")
                # The peers all run on the CPU, so once is enough.
                for row in importlib.import_module(f"benchmarks.{name}").run(
                    with_peers and backend == "cpu"
                ):
                    print(report.markdown(row), flush=True)
                    records.append({"benchmark": name, "device": device} | report.record(row))
        report.save(options.out, versions | {"cores": cores()}, records)


if __name__ == "__main__":
    main()
