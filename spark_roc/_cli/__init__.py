"""The command line: its options, its Spark session, and the four jobs."""
