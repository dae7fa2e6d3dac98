"""Run named benchmarks beside their peers, from the root of the checkout."""

import argparse
import importlib
import os
import platform
from importlib import metadata

NAMES = (
    "exact",
    "hubbard",
    "spectra",
    "polaron",
    "functional",
    "search",
    "transitions",
    "commands",
)
PEERS = {name: ["quspin", "scipy"] for name in NAMES[:3]} | {"search": ["scikit-learn"]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="+", choices=NAMES)
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    options = parser.parse_args()
    peers = [] if options.alone else [p for name in options.names for p in PEERS.get(name, [])]
    try:
        peers = [f"{name} {metadata.version(name)}" for name in dict.fromkeys(peers)]
    except metadata.PackageNotFoundError as missing:
        parser.error(f"{missing.name} is missing: pip install '.[benchmarks]', or pass --alone")

    if "polaron" in options.names and not options.alone and "GGCE_PYTHON" not in os.environ:
        parser.error("set GGCE_PYTHON to a Python that has ggce installed, or pass --alone")

    os.environ["TQDM_DISABLE"] = "1"
    # Imported late, because the peers' worker processes import this file too.
    import jax

    from benchmarks.timing import HEADER, markdown
    from jaxphase.numerics.device import cores, current_device

    versions = [f"Python {platform.python_version()}", f"jax {jax.__version__}", *peers]
    print(
        f"{current_device().device_kind}, {cores()} {platform.machine()} cores;",
        ", ".join(versions),
    )
    for name in options.names:
        print(f"\n{name}\n\n{HEADER}")
        for row in importlib.import_module(f"benchmarks.{name}").run(not options.alone):
            print(markdown(row), flush=True)


if __name__ == "__main__":
    main()
