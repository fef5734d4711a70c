"""A judge in production: a sample of its traffic, and an alarm on how it does there. It knows only the store."""
