"""Choose the best of several answers."""
