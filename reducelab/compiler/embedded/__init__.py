"""CUDA that lies in the strings of a Python file or in a notebook. None of it is run."""
