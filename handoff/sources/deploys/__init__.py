"""One module for each kind of deploy source. See docs/deploys-and-incidents.md."""
