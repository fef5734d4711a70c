"""Asking a model to judge: one prompt builder, one verdict parser, and the back ends."""
