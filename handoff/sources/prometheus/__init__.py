"""Prometheus, and the stores that share its API. See docs/prometheus.md."""
