"""Keeps groups and the marks on their pods true after admission."""
