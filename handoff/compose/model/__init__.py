"""Asks Claude, and checks what it answers. See docs/model.md."""
