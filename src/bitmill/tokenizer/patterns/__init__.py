"""Compiles split patterns to automata, or to backtracking matchers where that is impossible."""
