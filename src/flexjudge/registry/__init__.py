"""Versions, their files, and the release log that says which one is the champion. All of it is in the store."""
