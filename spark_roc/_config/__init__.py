"""Options, settings, table schemas and errors. Nothing here needs Spark."""
