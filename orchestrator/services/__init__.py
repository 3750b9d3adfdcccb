"""Azure DevOps and GitHub. Each SDK is imported in one module, lazily, and its types stop there."""
