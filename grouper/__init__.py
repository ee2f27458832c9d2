"""Puts pods into gangs: at admission, and again whenever something that the decision read changes."""
