"""The engine that reads once: Spark feeds and shuffles, and NumPy does the rest."""
