"""One call, from its arrival to its profile, on any transport."""
