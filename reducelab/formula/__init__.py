"""What is computed: dtypes, ops, the NumPy reference and test inputs."""
