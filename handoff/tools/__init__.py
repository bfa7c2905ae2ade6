"""What the commands around the daily handoff do: the demo, doctor, MCP, evaluation and set-up."""
