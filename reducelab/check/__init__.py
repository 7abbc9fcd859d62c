"""Judge anyone's reduction kernel on the simulator. Start at checker.py."""
