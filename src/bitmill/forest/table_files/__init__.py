"""Reads the rows to be scored from a CSV or Parquet file, in blocks that a Forest accepts."""
