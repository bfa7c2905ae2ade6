"""Drafts the on-call handoff from monitoring and opens it as a pull request."""
