"""One simulated CUDA context, and the fronts through which whole programs reach it."""
