"""Several clusters as one: asking them all, choosing one for a job, and moving a job that waits."""
