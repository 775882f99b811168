"""Speed and memory, as ratios to peers in the same run. docs/performance.md has the commands and the results."""

from spark_roc._config.cpu import avoid_slow_sort

# Before NumPy loads, so that the peers sort as the job's workers do.
avoid_slow_sort()
