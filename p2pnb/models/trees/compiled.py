"""numba's decorator, with the settings that every kernel here uses."""

from collections.abc import Callable
from typing import TypeVar

from numba import njit

Kernel = TypeVar("Kernel", bound=Callable)


def compiled(function: Kernel) -> Kernel:
    """Compile on first use, and keep the machine code on disk for later runs."""
    return njit(cache=True, error_model="numpy")(function)
