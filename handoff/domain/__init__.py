"""Frozen facts, shifts and errors. Nothing here does I/O or imports the rest of the package."""
