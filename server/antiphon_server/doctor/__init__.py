"""`antiphon doctor`: would this configuration run here? It downloads and starts nothing."""
