"""`podmuster explain`: from manifests or a cluster to an Account, and from that to the terminal."""
