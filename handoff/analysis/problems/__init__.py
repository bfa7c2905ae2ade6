"""From alerts to problems: what is broken, where, what changed, and what to do."""
