"""Keeping the processes of one run in step."""

import signal
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from .._common.devices import Devices


def require_same(devices: Devices, **inputs: Any) -> None:
    """Each process works on its share of what it was given, so all must be given the whole."""
    for name, tree in inputs.items() if devices.remote else ():
        digest = sum(_digest(leaf) for leaf in jax.tree.leaves(tree) if eqx.is_array(leaf)) % 2**24
        if np.ptp(devices.polled(digest)):
            raise ValueError(
                f"The processes were given different values for `{name}`. Give each the same, and whole."
            )


def _digest(array: Any) -> int:
    is_key = jnp.issubdtype(array.dtype, jax.dtypes.prng_key)
    return zlib.crc32(np.asarray(jax.random.key_data(array) if is_key else array).tobytes())


@contextmanager
def common_interrupts(devices: Devices) -> Iterator[Callable[[], None]]:
    """With several processes, Ctrl-C on any of them is raised on all, where they call what this yields."""
    pressed = []

    def listen() -> None:
        if devices.polled(bool(pressed)).any():
            raise KeyboardInterrupt

    if not devices.remote or threading.current_thread() is not threading.main_thread():
        yield listen
        return
    before = signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        yield listen
    finally:
        signal.signal(signal.SIGINT, before)
