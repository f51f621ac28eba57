"""What `omica run` does: read, prepare, fit, relate and write."""
