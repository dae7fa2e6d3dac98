"""The command line's use of JAX's persistent cache: what one run compiles serves the next."""

import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import platformdirs

_DAMAGED = r"Error reading persistent compilation cache entry for '([\w.-]+)'"


def keep_compiled_programs() -> None:
    """JAX never replaces an entry that a killed run cut short, and warns of it in every later one.

    Deleting it at that warning lets the same run write it anew.
    """
    folder = jax.config.values["jax_compilation_cache_dir"]
    folder = platformdirs.user_cache_dir("jaxphase") if folder is None else folder
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    show = warnings.showwarning

    def delete_or_show(message: Warning | str, *where: Any, **options: Any) -> None:
        if not (damaged := re.match(_DAMAGED, str(message))):
            return show(message, *where, **options)
        # The warning names the function, and not which of its entries it was.
        for entry in Path(folder).glob(f"{damaged[1]}-*"):
            with suppress(OSError):
                entry.unlink()

    warnings.filterwarnings("always", _DAMAGED)
    warnings.showwarning = delete_or_show
