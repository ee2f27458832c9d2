"""The command line, which wires the other packages together, and the sandbox."""
