"""A stateful Azure DevOps on loopback, written from the 7.1 REST specifications.

    with FakeAzure() as azure:                      # config: azure.organization and azure.project
        azure.add("Python packaging")               # token: AZURE_DEVOPS_EXT_PAT=azure.token
        azure.add("Python test", consumes="Python packaging")
        azure.script("Python packaging", loses_agent(), fails("log text"), keeps_running())
        ...
        azure.finish("Python packaging")
        assert [build.commit for build in azure.builds] == [commit, commit]

The story API is `AzureState`. A build moves on whenever its branch is listed.
"""

import base64
from urllib.parse import quote

from tests.fakes import azure_replies as replies
from tests.fakes.azure_contract import BUILD_FIELDS, EXECUTE, READ, RUN_FIELDS, TEST, Refusal, api
from tests.fakes.azure_outcomes import (
    disconnects,
    fails,
    is_cancelled,
    keeps_running,
    loses_agent,
    never_starts,
    partly_succeeds,
    passes,
    times_out,
    waits_at,
)
from tests.fakes.azure_state import QUEUE, STOP, AzureState, guid
from tests.fakes.server import FakeService, Reply, route

__all__ = [
    "SIGN_IN_PAGE",
    "FakeAzure",
    "disconnects",
    "fails",
    "is_cancelled",
    "keeps_running",
    "loses_agent",
    "never_starts",
    "partly_succeeds",
    "passes",
    "times_out",
    "waits_at",
]

SIGN_IN_PAGE = Reply(
    b"<html><title>Azure DevOps Services | Sign In</title></html>", 203, {"Content-Type": "text/html"}
)


class FakeAzure(AzureState, FakeService):
    project = "Lotus"
    token = "azure-token-of-the-tests"
    scopes = (READ, EXECUTE, TEST)
    page_size = 1000
    api_version = "7.1"
    lacks = ()
    """Areas or resources that an older server does not have, such as "pipelines" or "stages"."""
    branches = None
    """The branches that the repository has. None accepts any."""

    # Behaviour that only a live service can confirm. Set one on the instance to get the other answer.
    bad_token_reply = Reply({"message": "TF400813: The user is not authorized to access this resource."}, 401)
    builds_instead = None
    """A commit that is built in place of the one asked for."""
    pins_by = "name"
    """What a pipeline resource's `version` holds: the run's "name" or "id". None ignores the pin."""
    resource_id_is_run = True
    run_id_offset = 0
    """Between a run's id in the Pipelines API and its build's id."""
    tells_resources = True
    tells_trigger = True
    keeps_tags_of_a_request = True
    lists_yaml_files = True
    applies_filters = True
    returns_deleted_builds = False
    timeline_keeps_earlier_attempts = False
    keeps_earlier_test_runs = True
    test_runs_have_reference = True
    test_runs_have_dates = True

    @property
    def organization(self):
        return f"{self.url}/contoso"

    def refusal(self, request):
        basic = base64.b64encode(f":{self.token}".encode()).decode()
        accepted = request.headers.get("Authorization") in (f"Basic {basic}", f"Bearer {self.token}")
        return None if accepted else self.bad_token_reply

    @route("OPTIONS", "/contoso/_apis")
    def list_locations(self, request):
        return Reply(replies.collection(replies.locations(self.api_version, self.lacks)))

    @route("GET", r"/contoso/_apis/permissions/33344d9c-fc72-4d6f-aba5-fa317101a7e9/(?P<bit>\d+)")
    def has_permissions(self, request, bit):
        by_token = {
            "/".join(filter(None, [replies.PROJECT_ID, *it.folder.split("\\"), str(it.id)])): it
            for it in self.definitions
        }
        asked = [by_token.get(token) for token in request.query["tokens"].split(request.query["delimiter"])]
        return Reply(replies.collection([bool(it) and int(bit) not in it.denied for it in asked]))

    @api("GET", "build/definitions", READ, "includeAllProperties queryOrder continuationToken")
    def list_definitions(self, request):
        if "continuationToken" in request.query and "queryOrder" not in request.query:
            raise Refusal(400, "A continuation token needs a query order.")
        full = self.lists_yaml_files and request.query.get("includeAllProperties") == "true"
        ordered = sorted(self.definitions, key=lambda definition: definition.name)
        return self._page(request, [self._definition_json(definition, full) for definition in ordered])

    @api("GET", r"build/definitions/(?P<id>\d+)", READ)
    def get_definition(self, request, id):
        return Reply(self._definition_json(self._definition(id), True))

    @api(
        "GET",
        "build/builds",
        READ,
        "definitions branchName statusFilter maxBuildsPerDefinition queryOrder continuationToken",
    )
    def list_builds(self, request):
        query = request.query
        if query.get("queryOrder") not in ("queueTimeDescending", "finishTimeDescending"):
            return self.reject("a list of builds in the default order, which can hide running ones")
        for build in [] if "continuationToken" in query else list(self.builds):
            if query.get("branchName") == f"refs/heads/{build.branch}" and not build.deleted:
                self._advance(build)
        builds = [build for build in reversed(self.builds) if not build.deleted]
        builds = self._filtered(builds, query) if self.applies_filters else builds
        reply = self._page(request, [self._build_json(build) for build in builds if not build.hidden_for])
        for build in builds:
            build.hidden_for, build.stale_for = max(build.hidden_for - 1, 0), max(build.stale_for - 1, 0)
        return reply

    @api("GET", r"build/builds/(?P<id>\d+)", READ)
    def get_build(self, request, id):
        return Reply(self._build_json(self._build(id)))

    @api("POST", "build/builds", EXECUTE, body=BUILD_FIELDS)
    def queue_build(self, request):
        body = request.json
        definition = self._definition(body["definition"]["id"])
        parameters = body.get("templateParameters", {})
        if reason := self._objection(definition, body["sourceBranch"], parameters):
            raise Refusal(
                400,
                "Could not queue the build because there were validation errors or warnings.",
                customProperties={"ValidationResults": [{"result": "error", "message": reason}]},
            )
        build = self._queue_for(definition, body["sourceBranch"], body["sourceVersion"], parameters)
        if self.keeps_tags_of_a_request:
            build.tags = body.get("tags", [])
        return Reply(self._build_json(build))

    @api("POST", r"pipelines/(?P<id>\d+)/runs", EXECUTE, body=RUN_FIELDS)
    def run_pipeline(self, request, id):
        definition, source, parameters = self._checked_run(request, id)
        consumed = self._pinned(definition, request.json["resources"].get("pipelines", {}))
        build = self._queue_for(definition, source["refName"], source["version"], parameters, consumed)
        return Reply(self._run_json(build))

    @api("POST", r"pipelines/(?P<id>\d+)/preview", READ, body=RUN_FIELDS)
    def preview(self, request, id):
        self._checked_run(request, id)
        return Reply({"finalYaml": "stages: []\n"})

    @api("GET", r"pipelines/\d+/runs/(?P<id>\d+)", READ)
    def get_run(self, request, id):
        return Reply(self._run_json(self._build(int(id) - self.run_id_offset)))

    @api("PATCH", r"build/builds/(?P<id>\d+)", EXECUTE, body={"status": str})
    def cancel_build(self, request, id):
        build = self._build(id)
        if request.json != {"status": "cancelling"}:
            return self.reject(f"an update of a build with {request.json}")
        if build.status == "completed":
            raise Refusal(400, "The build has already completed.")
        self._require(STOP, build.definition)
        build.status = "cancelling"
        return Reply(self._build_json(build))

    @api(
        "PATCH",
        r"build/builds/(?P<id>\d+)/stages/(?P<stage>[^/]+)",
        EXECUTE,
        body={"state": str, "forceRetryAllJobs": bool},
    )
    def retry_stage(self, request, id, stage):
        build = self._build(id)
        if request.json != {"state": "retry", "forceRetryAllJobs": False}:
            return self.reject(f"an update of a stage with {request.json}")
        if stage not in build.stages or build.stages[stage][-1].result not in ("failed", "canceled"):
            raise Refusal(409, f"The stage {stage} cannot be retried.")
        self._require(QUEUE, build.definition)
        self.retry(build, stage)
        return Reply(None, 204)

    @api("POST", r"build/builds/(?P<id>\d+)/tags", EXECUTE, body=list)
    def add_tags(self, request, id):
        build = self._build(id)
        build.tags = sorted({*build.tags, *request.json})
        return Reply(replies.collection(build.tags))

    @api("GET", r"build/builds/(?P<id>\d+)/timeline(?:/(?P<timeline>[\w-]+))?", READ)
    def get_timeline(self, request, id, timeline):
        build = self._build(id)
        if not build.started or build.outcome.invalid:
            return Reply(None, 204)
        if timeline:
            attempts = [a for a in build.stage_attempts if guid(build.id, a.stage, a.number) == timeline]
        elif self.timeline_keeps_earlier_attempts:
            attempts = build.stage_attempts
        else:
            attempts = [attempts[-1] for attempts in build.stages.values()]
        return Reply({"id": timeline or guid(build.id), "records": replies.timeline_records(build, attempts)})

    @api("GET", r"build/builds/(?P<id>\d+)/logs/(?P<log>\d+)", READ)
    def get_log(self, request, id, log):
        for job in (job for attempt in self._build(id).stage_attempts for job in attempt.tries):
            if job.log_id == int(log) and (text := job.outcome.log) is not None:
                body = text if isinstance(text, bytes) else text.encode()
                return Reply(body, headers={"Content-Type": "text/plain"})
        raise Refusal(404, f"The log {log} does not exist.")

    @api("GET", "test/runs", TEST, "buildUri includeRunDetails $skip $top")
    def list_test_runs(self, request):
        build = self._build(request.query["buildUri"].removeprefix("vstfs:///Build/Build/"))
        reference = self.test_runs_have_reference and request.query.get("includeRunDetails") == "true"
        runs = [
            replies.test_run_json(build, attempt, job, reference=reference, dates=self.test_runs_have_dates)
            for attempt in build.stage_attempts
            for job in attempt.tries
            if job.outcome.tests
            if self.keeps_earlier_test_runs or attempt is build.stages[attempt.stage][-1]
        ]
        return self._slice(request, runs)

    @api("GET", r"test/runs/(?P<id>\d+)/results", TEST, "outcomes $skip $top")
    def list_test_results(self, request, id):
        jobs = (job for build in self.builds for attempt in build.stage_attempts for job in attempt.tries)
        results = replies.test_results_json(next(job for job in jobs if job.log_id == int(id)))
        if self.applies_filters and "outcomes" in request.query:
            results = [found for found in results if found["outcome"] in request.query["outcomes"].split(",")]
        return self._slice(request, results)

    def _definition(self, id):
        for definition in self.definitions:
            if definition.id == int(id):
                return definition
        raise Refusal(404, f"The requested definition {id} could not be found.")

    def _build(self, id):
        for build in self.builds:
            if build.id == int(id) and (self.returns_deleted_builds or not build.deleted):
                return build
        raise Refusal(404, f"The requested build {id} could not be found.")

    def _require(self, permission, definition):
        if permission in definition.denied:
            raise Refusal(403, f"TF215106: Access denied. Maria lacks a permission for {definition.name}.")

    def _objection(self, definition, ref, parameters):
        if definition.queue_status == "disabled":
            return f"The definition {definition.name} is disabled."
        branch = ref.removeprefix("refs/heads/")
        if branch == ref or (self.branches is not None and branch not in self.branches):
            return f"Unable to resolve the reference '{ref}' to a specific version."
        undeclared = [] if definition.parameters is None else parameters.keys() - set(definition.parameters)
        return "".join(f"Unexpected parameter '{name}'" for name in undeclared)

    def _checked_run(self, request, id):
        definition, source = self._definition(id), request.json["resources"]["repositories"]["self"]
        parameters = request.json.get("templateParameters", {})
        if reason := self._objection(definition, source["refName"], parameters):
            raise Refusal(400, reason)
        return definition, source, parameters

    def _pinned(self, definition, pins):
        if not self.pins_by or not definition.consumes or definition.alias not in pins:
            return None
        version = pins[definition.alias]["version"]
        for build in reversed(self.builds_of(definition.consumes)):
            if version == self._version_of(build) and not build.deleted:
                return build
        raise Refusal(400, f"Unable to resolve version {version} for pipeline {definition.alias}.")

    def _version_of(self, build):
        return str(build.id) if self.pins_by == "id" else build.number

    def _queue_for(self, definition, ref, commit, parameters, consumed=None):
        self._require(QUEUE, definition)
        branch, commit = ref.removeprefix("refs/heads/"), self.builds_instead or commit
        return self.queue(definition, branch, commit, parameters=parameters, consumed=consumed)

    def _filtered(self, builds, query):
        kept = []
        for build in builds:
            if (
                query.get("branchName") in (None, f"refs/heads/{build.branch}")
                and query.get("statusFilter") in (None, build.status)
                and str(build.definition.id) in query.get("definitions", str(build.definition.id)).split(",")
            ):
                most = query.get("maxBuildsPerDefinition")
                if not most or sum(other.definition is build.definition for other in kept) < int(most):
                    kept.append(build)
        return kept

    def _page(self, request, items):
        start = int(request.query.get("continuationToken", 0))
        end = start + self.page_size
        headers = {"x-ms-continuationtoken": end} if end < len(items) else {}
        return Reply(replies.collection(items[start:end]), headers=headers)

    def _slice(self, request, items):
        start, top = int(request.query.get("$skip", 0)), int(request.query.get("$top", 1000))
        if top > 1000:
            raise Refusal(400, "The value of $top is at most 1000.")
        return Reply(replies.collection(items[start : start + min(top, self.page_size)]))

    def _definition_json(self, definition, full):
        quality = "draft" if definition.draft else "definition"
        return {**replies.definition_json(definition, full=full), "quality": quality}

    def _build_json(self, build):
        project_url = f"{self.organization}/{quote(self.project)}"
        return replies.build_json(
            build, project_url, shown_parameters=self.shown_parameters, trigger_info=self.tells_trigger
        )

    def _run_json(self, build):
        resources = {
            "repositories": {"self": {"refName": f"refs/heads/{build.branch}", "version": build.commit}}
        }
        if source := build.consumed:
            producer = {
                "id": source.id if self.resource_id_is_run else source.definition.id,
                "name": source.name,
            }
            resources["pipelines"] = {
                build.definition.alias: {"pipeline": producer, "version": self._version_of(source)}
            }
        return {
            "id": build.id + self.run_id_offset,
            "name": build.number,
            "state": {"completed": "completed", "cancelling": "canceling"}.get(build.status, "inProgress"),
            "pipeline": {"id": build.definition.id, "name": build.name},
            **({"resources": resources} if self.tells_resources else {}),
        }
