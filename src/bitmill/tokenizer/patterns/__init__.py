"""Split patterns: text -> syntax tree -> automaton, or a backtracking matcher where none can be."""
