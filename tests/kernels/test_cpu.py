import os
from unittest.mock import patch

import numpy as np
import pytest

from spark_roc._config import cpu

OFF = "X86_V4 AVX512_SKX" if np.lib.NumpyVersion(np.__version__) >= "2.0.0" else None


@pytest.mark.parametrize(
    ("vendor", "family", "given", "disabled"),
    [
        ("AuthenticAMD", 25, {}, OFF),
        ("AuthenticAMD", 26, {}, None),
        ("GenuineIntel", 6, {}, None),
        ("AuthenticAMD", 25, {"NPY_DISABLE_CPU_FEATURES": "AVX2"}, "AVX2"),
        ("AuthenticAMD", 25, {"NPY_ENABLE_CPU_FEATURES": "AVX2"}, None),
    ],
)
def test_avx512_is_off_only_where_its_sort_is_slow(tmp_path, monkeypatch, vendor, family, given, disabled):
    monkeypatch.setattr(cpu, "CPU_INFO", tmp_path / "cpuinfo")
    cpu.CPU_INFO.write_text(f"processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: 17\n")
    with patch.dict(os.environ, given, clear=True):
        cpu.avoid_slow_sort()
        assert os.environ.get("NPY_DISABLE_CPU_FEATURES") == disabled
