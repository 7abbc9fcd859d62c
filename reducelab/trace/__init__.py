"""Record one block of a small launch, to be drawn."""
