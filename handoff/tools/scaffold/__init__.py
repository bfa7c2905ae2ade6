"""What `handoff init` writes into an on-call repository. See docs/setup.md."""
