"""Worker threads that compute as their caller would, and that Ctrl-C need not wait for."""

import atexit
import functools
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.pool import ThreadPool
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from threadpoolctl import ThreadpoolController

# Such as `jax.enable_x64` and `jax.default_device`. Each holds for one thread only.
_SETTINGS = [each for each in vars(jax).values() if isinstance(each, type(jax.enable_x64))]
_GRACE = 5  # seconds for which the interpreter's exit waits for work that was interrupted

_threads = weakref.WeakSet[threading.Thread]()
_blas_owner = threading.Lock()


@contextmanager
def workers(count: int) -> Iterator[Callable[[Callable, Iterable], Iterator]]:
    """A `map` over that many threads, under this thread's JAX settings.

    Python cannot interrupt compiled code, but it can stop waiting for it. Leaving the block drops
    the work that has not begun, and what has begun runs out in the background.
    """
    chosen = [(setting, setting.value) for setting in _SETTINGS]

    def call(function: Callable, argument: Any) -> Any:
        with ExitStack() as stack:
            for setting, value in chosen:
                if setting.value != value:
                    stack.enter_context(setting(value))
            return function(argument)

    with ThreadPool(count, lambda: _threads.add(threading.current_thread())) as pool:
        yield lambda function, arguments: pool.imap(functools.partial(call, function), arguments)


@atexit.register
def _let_workers_finish() -> None:
    """One that returns from XLA while the interpreter shuts down would abort the process."""
    deadline = time.monotonic() + _GRACE
    for thread in list(_threads):
        thread.join(max(0, deadline - time.monotonic()))


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep LAPACK from spawning threads, which halves the speed when every core has a job.

    The limit is the whole process's, so only a caller that finds it free sets it, and lifts it.
    """
    with ExitStack() as stack:
        if _blas_owner.acquire(blocking=False):
            stack.callback(_blas_owner.release)
            stack.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        yield


@functools.cache
def _thread_pools() -> ThreadpoolController:
    with jax.ensure_compile_time_eval():
        jnp.linalg.cholesky(np.eye(2))  # JAX's LAPACK has to be loaded to be found
    return ThreadpoolController()
