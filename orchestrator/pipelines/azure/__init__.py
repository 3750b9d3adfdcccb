"""Pipelines on Azure DevOps: finding them, running them, and reading their failures."""
