"""Reading scored rows, and writing and loading results. Everything goes through Spark, with its credentials."""
