"""Who gets in, on which replica, and how a call outlives its worker."""
