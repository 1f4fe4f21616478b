"""Caches a function's results for the lifetime of its immutable arguments."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

_VALUE_TYPES = (str, int, float, type(None))


def memoize[*Arguments, Result](function: Callable[[*Arguments], Result]) -> Callable[[*Arguments], Result]:
    """Key the cache on strings, numbers and None by value, and on other arguments by identity.

    An entry is evicted when one of its arguments is freed, so the result must not refer to an argument. Calls with
    a writeable array or a view bypass the cache.
    """
    cache: dict[tuple[Any, ...], tuple[Result, list[weakref.ref[Any]]]] = {}

    @functools.wraps(function)
    def call_cached(*arguments: *Arguments) -> Result:
        if any(isinstance(arg, np.ndarray) and (arg.flags.writeable or arg.base is not None) for arg in arguments):
            return function(*arguments)
        key = tuple(arg if isinstance(arg, _VALUE_TYPES) else (id(arg),) for arg in arguments)
        if key not in cache:
            objects = [arg for arg in arguments if not isinstance(arg, _VALUE_TYPES)]
            cache[key] = function(*arguments), [weakref.ref(arg, lambda _: cache.pop(key, None)) for arg in objects]
        return cache[key][0]

    return call_cached
