"""The fastest kernel for a job: the search for it, and its use by `reduce`."""
