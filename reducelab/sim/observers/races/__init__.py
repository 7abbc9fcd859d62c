"""The race checker."""
