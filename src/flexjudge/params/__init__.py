"""Typed, frozen settings: profiles and gate policies."""
