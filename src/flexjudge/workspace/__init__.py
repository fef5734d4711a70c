"""The folder that a user works in: making it, filling it with data, and tidying it."""
