"""Who is on call. See docs/rota.md."""
