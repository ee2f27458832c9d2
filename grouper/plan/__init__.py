"""From what pods ask for to what is written now. Nothing here does I/O, and `group_plan` is the way in."""
