"""Kinds that a Karta describes with jq expressions."""
