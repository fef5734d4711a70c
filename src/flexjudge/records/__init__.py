"""The typed records that stages exchange, and how they are read and written."""
