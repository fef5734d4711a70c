"""Generated items, whose right answers hold by construction."""
