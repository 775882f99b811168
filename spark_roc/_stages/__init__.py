"""The stages from scored rows to result tables. They take and return DataFrames; `pipeline` strings them together."""
