"""The machine and the network: HTTP, git, deadlines, redaction and text files."""
