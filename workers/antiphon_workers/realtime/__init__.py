"""Released names that engines may import. Their code is in `antiphon_workers.text`."""
