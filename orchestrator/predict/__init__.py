"""What is expected to fail on a commit, before anything is queued."""
