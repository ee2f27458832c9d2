"""One module for each scheduler. Nothing outside this package names one: `registry` lists them for everybody else."""
