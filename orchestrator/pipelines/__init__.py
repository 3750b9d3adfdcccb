"""The scheduler, and the runners that it drives: Azure DevOps, GitHub Actions and this machine."""
