"""Schedules, the emitter that turns one into CUDA, and the choice of the fastest."""
