"""Azure DevOps: credentials, the calls that are made, and their replies."""
