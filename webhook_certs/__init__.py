"""The webhook's CA and serving certificate: kept in a Secret, published in `caBundle`, and rotated with no restart."""
