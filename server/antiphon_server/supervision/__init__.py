"""Workers' lives: verify, reserve, start, watch, restart."""
