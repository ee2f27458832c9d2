"""The one decision function and its parts. Nothing here does I/O."""
