"""Compile loops with numba."""

import hashlib
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

# Sums may be reordered, which lets them use vectors. NaN and infinity keep their meaning.
OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
ROOT = Path(__file__).parents[1]
SOURCES = sorted([*ROOT.glob("engines/**/*.py"), *ROOT.glob("lists/*.py")])
FINGERPRINT = hashlib.sha256(b"".join(path.read_bytes() for path in SOURCES)).hexdigest()[:8]


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop over arrays, and keep the machine code for later processes."""
    # numba files the code under this name, and watches only the loop's own file. A loop also
    # takes in functions and constants from the engines, so a change there must change the name.
    function.__qualname__ += f"_{FINGERPRINT}"
    try:
        compiled = numba.njit(cache=True, **OPTIONS)(function)  # type: ignore[call-overload]
    except RuntimeError:  # no folder is writable
        return numba.njit(**OPTIONS)(function)  # type: ignore[call-overload]
    # numba numbers its files 1, 2, ... Two processes that compile at once, for different types,
    # would take the same number, and leave the wrong code on file for good.
    if files := getattr(getattr(compiled, "_cache", None), "_cache_file", None):
        numbered = files._data_name
        files._data_name = lambda _: numbered(uuid.uuid4().int >> 80)
    return compiled
