"""Fine-tune the base on text-only rows, and export the result."""
