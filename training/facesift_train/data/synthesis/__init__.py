"""Forgeries made from real faces while a model trains."""
