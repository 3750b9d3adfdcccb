"""What the tool knows of one project: paths, pin shapes, kernel tables, manual steps, known failures."""

from orchestrator.playbook.loading import built_in_playbooks, load_playbook, recognise
from orchestrator.playbook.model import Playbook

__all__ = ["Playbook", "built_in_playbooks", "load_playbook", "recognise"]
