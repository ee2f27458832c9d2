"""The webhook's CA and leaf: kept in a Secret, published in `caBundle`, and rotated with no restart."""
