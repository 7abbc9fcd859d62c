"""Run many turns of a loop at once, where only accumulators depend on the turn before."""
