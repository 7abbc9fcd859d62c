"""The record of one block that `trace` draws."""
