"""What the repository remembers: edits, authors, notes, tasks, search and statistics. See docs/history.md."""
