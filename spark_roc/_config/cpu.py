"""NumPy sorts fastest with AVX-512, except on AMD's Zen 4, where that takes several times as long as AVX2."""

import os
import re
from importlib.metadata import version
from pathlib import Path

CPU_INFO = Path("/proc/cpuinfo")
_ZEN_4 = re.compile(r"AuthenticAMD\s+cpu family\s*: 25\b")  # Zen 3 is of this family too, and has no AVX-512


def avoid_slow_sort() -> None:
    """For each process that loads NumPy 2 from now on, unless the user has chosen its features."""
    if version("numpy").startswith("1.") or "NPY_ENABLE_CPU_FEATURES" in os.environ:
        return
    if CPU_INFO.exists() and _ZEN_4.search(CPU_INFO.read_text()):
        os.environ.setdefault("NPY_DISABLE_CPU_FEATURES", "X86_V4 AVX512_SKX")
