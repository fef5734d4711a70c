"""The page on which people label items."""
