"""What silences hide, and what happens when they end."""
