"""`antiphon profile`: load a server, check its answers, and report where the time went."""
