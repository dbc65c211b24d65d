"""`antiphon fetch`: a folder that holds all that a site with no network needs."""
