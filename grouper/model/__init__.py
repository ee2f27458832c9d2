"""The values and interfaces that the decision function and the targets share, so that neither imports the other."""
