"""Plans a run, spreads it over fresh worker processes, and merges what they measure."""
