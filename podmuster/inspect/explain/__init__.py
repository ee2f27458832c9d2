"""`podmuster explain`: from manifests or a cluster to an Explanation, and from that to the terminal."""
