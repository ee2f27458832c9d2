"""What happens on the machine itself: the checks, the downloads, and the namespaces that hold all the rest."""
