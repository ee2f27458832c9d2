"""What answers the reads of a decision: a live cluster, or a fixed set of objects."""
