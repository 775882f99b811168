"""The formulas. Those over thresholds are written once, for Spark columns and NumPy arrays alike."""
