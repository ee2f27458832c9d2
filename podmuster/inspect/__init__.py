"""Read-only looks at manifests and clusters, behind `explain`, `doctor` and `gpus`."""
