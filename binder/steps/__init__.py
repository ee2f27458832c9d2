"""What must be in place before a Binding. Each step can be repeated, and has its own undo."""
