"""Twins that move: a real burst, and the same with its face drawn anew in every frame."""
