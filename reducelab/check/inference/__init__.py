"""Work out how to launch a kernel, and what it computes, when no launch line says."""
