"""From series and live alerts to the team's alerts: their episodes, state and routing."""
