"""Redis's stored formats, and nothing else."""
