"""PyCUDA's interface, over the simulated context. `imports.py` says which module plays which."""
