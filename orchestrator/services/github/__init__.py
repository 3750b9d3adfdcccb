"""GitHub's REST API: issues, pull requests and Actions."""
