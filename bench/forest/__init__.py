"""The benchmark of tree ensembles: `python -m bench.forest`."""
