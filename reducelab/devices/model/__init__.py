"""The timing model, and the published times that it is fitted to."""
