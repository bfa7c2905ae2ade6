"""One module for each incident tracker. See docs/deploys-and-incidents.md."""
