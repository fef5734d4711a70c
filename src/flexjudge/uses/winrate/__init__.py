"""How often new responses beat old ones."""
