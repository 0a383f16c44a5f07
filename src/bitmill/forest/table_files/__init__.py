"""Reads the rows to be scored from a CSV or Parquet file, as columns that a Forest accepts."""
