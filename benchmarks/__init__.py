"""Speed and memory, as ratios to peers in the same run. docs/performance.md has the commands and the results."""

import os

from spark_roc._config.spark import AVX512_FEATURES

# Before NumPy loads, so that the peers sort as the job's workers do.
os.environ.setdefault("NPY_DISABLE_CPU_FEATURES", AVX512_FEATURES)
