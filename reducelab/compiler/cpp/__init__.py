"""Everything that reads C++ text."""
