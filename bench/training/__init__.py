"""Times the training of a vocabulary of each family: `python -m bench.training`."""
