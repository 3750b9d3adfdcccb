"""The Python names that the first release exported, or that its benchmarks import, keep working."""

import importlib
import inspect
from functools import reduce
from typing import get_type_hints

import pytest

from orchestrator.playbook import load_playbook

# Each name's released parameters. `=` marks an optional one, and those after `*` are keywords.
RELEASED = {
    "bump.plan:plan_bump": "project target * allow_downgrade=",
    "cli.app:main": "",
    "config:Config": "* poll_seconds= max_requeues= trigger_wait_seconds= remote= base= kernels= azure= "
    "github= pipeline=",
    "config:load_config": "path",
    "git:GitError": "cause next_step=",
    "git:Repository": "path * read_only=",
    "git:Repository.commit_of": "self revision",
    "git:Snapshot": "repository commit",
    "git:Snapshot.gitlink": "self path",
    "git:Snapshot.read": "self path",
    "git:Snapshot.read_many": "self paths",
    "git:Snapshot.text": "self path",
    "git:glob_matches": "path globs",
    "kernels.plan:plan_kernels": "playbook snapshot upstream old new * release providers= backlog=",
    "ops.analysis:analyse_ops": "playbook snapshot upstream old new providers=",
    "ops.analysis:take_survey": "playbook snapshot upstream old new providers=",
    "ops.model_check:check_model": "survey model path",
    "ops.model_file:read_model": "path",
    "ops.tables:read_kernels": "snapshot rules provider",
    "pipelines.azure.runner:AzureRunner": "config * repository snapshot=",
    "pipelines.azure.runner:AzureRunner.pipelines": "self revision",
    "pipelines.azure.runner:AzureRunner.start": "self pipeline revision known producer",
    "pipelines.model:Revision": "branch commit",
    "playbook:Playbook": "* name title= repository= submodule recognise= bump= ops= kernels= conformance= "
    "known_failure=",
    "playbook:built_in_playbooks": "",
    "playbook:load_playbook": "name_or_file",
    "playbook:recognise": "snapshot",
    "project:Project": "repository playbook config config_path= upstream_location= playbook_location=",
    "report.issue:Location": "* issue comment= url= adopted= author=",
    "report.issue:TrackingIssue": "client release * adopt= known= head=",
    "report.issue:TrackingIssue.find": "self",
    "report.issue:TrackingIssue.publish": "self report",
    "report.issue:TrackingIssue.requested_requeues": "self report",
    "triage.reading:is_transient": "failures",
    "triage.reading:read_log": "source name * known= op_names=",
    "upstream.git_archives:archive_digests": "source orders",
    "upstream.refs:describe": "upstream commit",
    "upstream.refs:resolve": "upstream ref",
    "upstream.schemas:Schema": "domain name version deprecated= function= description= attributes= inputs= "
    "outputs= types=",
    "upstream.schemas:SchemaKey": "domain name version",
    "upstream.schemas:Schemas": "schemas",
    "upstream.schemas:read_schemas": "upstream commit",
    "upstream.scratch:create_borrowing": "folder lender * bare",
    "upstream.scratch:scratch": "files",
    "upstream.source:Upstream": "location",
    "upstream.source:Upstream.snapshot": "self commit",
}


def imported(name):
    module, _, attributes = name.partition(":")
    return reduce(getattr, attributes.split("."), importlib.import_module(f"orchestrator.{module}"))


@pytest.mark.parametrize(("name", "parameters"), RELEASED.items(), ids=RELEASED)
def test_released_name_accepts_its_released_arguments(name, parameters):
    signature = inspect.signature(imported(name))
    positional, _, keywords = (part.replace("=", "").split() for part in parameters.partition("*"))
    required = [word for word in parameters.split() if not word.endswith(("=", "*"))]

    signature.bind(**dict.fromkeys(required))
    signature.bind(**dict.fromkeys(positional + keywords))
    bound = signature.bind(*positional, **dict.fromkeys(keywords)).arguments
    assert [bound[word] for word in positional] == positional


def test_released_constants_keep_their_values():
    assert imported("upstream.schemas:DEFAULT_DOMAIN") == "ai.onnx"
    assert imported("upstream.schemas:ML_DOMAIN") == "ai.onnx.ml"


def test_playbook_and_bump_plan_keep_the_attributes_that_released_benchmarks_read():
    playbook = load_playbook("onnxruntime")
    assert playbook.submodule and playbook.ops.providers["cpu"] and playbook.kernels.macro_header
    plan = get_type_hints(get_type_hints(imported("bump.plan:plan_bump"))["return"])
    assert {"files", "gitlinks"} <= get_type_hints(plan["changeset"]).keys()
    assert {"patches", "todo"} <= get_type_hints(plan["summary"]).keys()
