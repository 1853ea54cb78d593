"""Sending a job's inputs, and fetching its results."""
