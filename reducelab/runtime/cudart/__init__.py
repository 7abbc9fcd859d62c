"""CUDA's runtime API for whole C++ programs, as a front on the simulated context."""
