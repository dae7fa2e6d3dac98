"""The papers' studies and the demo, as plain functions.

Each study takes `quick`, for fewer points and shorter training, and returns a `Report`.
"""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jaxphase.studies.report import Report

# By name, so that listing them imports nothing.
STUDIES = {
    "ssh": "polarons:ssh",
    "mixed": "mixed:three_phases",
    "holstein": "polarons:holstein",
    "magnet": "magnet:free_energy",
    "points": "polarons:points",
    "levels": "mixed:levels",
    "locality": "ground:locality",
    "transfer": "ground:transfer",
    "minimisation": "ground:minimisation",
    "maps": "thermal:maps",
    "thermal-locality": "thermal:locality",
    "thermal-minimisation": "thermal:minimisation",
}


def known(name: str) -> str:
    if name.lower() not in STUDIES:
        raise ValueError(f"there is no study {name!r}. Choose from {', '.join(STUDIES)}.")
    return name.lower()


def run(name: str, quick: bool = False) -> "Report":
    """The study that `jaxphase reproduce` knows by that name."""
    return pkgutil.resolve_name(f"{__name__}.{STUDIES[known(name)]}")(quick)
