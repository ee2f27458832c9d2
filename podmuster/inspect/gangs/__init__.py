"""`podmuster gangs`: `listing` reads the cluster, and `table` prints what it found."""
