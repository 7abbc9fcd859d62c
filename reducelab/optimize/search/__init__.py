"""`reducelab optimize`: find the bottleneck, try a technique, and keep it if it helps."""
