"""The two ways to sort a range and reduce it: `sql` with window functions, `arrow` with NumPy."""
