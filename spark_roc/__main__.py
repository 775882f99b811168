"""The entry point of `spark-roc`, `python -m spark_roc` and the files in `jobs/`."""

from spark_roc._cli.program import main

__all__ = ["main"]

if __name__ == "__main__":
    main()
