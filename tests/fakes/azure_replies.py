"""The fake's state in the shapes of the Build, Pipelines and Test 7.1 specifications."""

from datetime import UTC, datetime, timedelta

from tests.fakes.azure_state import guid

# Location id: area, resource, route below `{project}/_apis/`, resource version.
LOCATIONS = {
    "dbeaf647-6167-421a-bda9-c9327b25e2e6": ("build", "definitions", "{area}/{resource}/{definitionId}", 7),
    "0cd358e1-9217-4d94-8269-1c1ee6f93dcf": ("build", "builds", "{area}/{resource}/{buildId}", 7),
    "35a80daf-7f30-45fc-86e8-6b813d9c90df": ("build", "logs", "{area}/builds/{buildId}/logs/{logId}", 2),
    "6e6114b2-8161-44c8-8f6c-c5505782427f": ("build", "tags", "{area}/builds/{buildId}/tags/{*tag}", 3),
    "b8aac6c9-744b-46e1-88fc-3550969f9313": (
        "build", "stages", "{area}/builds/{buildId}/{resource}/{stageRefName}", 1,
    ),
    "8baac422-4c6e-4de5-8532-db96d92acffa": (
        "build", "Timeline", "{area}/builds/{buildId}/{resource}/{timelineId}", 2,
    ),
    "7859261e-d2e9-4a68-b820-a5d84cc5bb3d": ("pipelines", "runs", "{area}/{pipelineId}/runs/{runId}", 1),
    "53df2d18-29ea-46a9-bee0-933540f80abf": ("pipelines", "preview", "{area}/{pipelineId}/preview", 1),
    "cadb3810-d47d-4a3c-a234-fe5f3be50138": ("test", "Runs", "{area}/{resource}/{runId}", 3),
    "4637d869-3a76-4468-8057-0bb02aa385cf": (
        "test", "Results", "{area}/Runs/{runId}/{resource}/{testCaseResultId}", 6,
    ),
    "dd3b8bd6-c7fc-4cbd-929a-933d9c011c9d": (
        "Security", "Permissions", "{resource}/{securityNamespaceId}/{permissions}", 2,
    ),
}  # fmt: skip
PROJECT_ID = guid("project")


def collection(items):
    return {"count": len(items), "value": items}


def present(fields):
    """The service leaves out what has no value."""
    return {name: value for name, value in fields.items() if value is not None}


def moment(tick):
    if tick is not None:
        return (datetime(2026, 6, 11, tzinfo=UTC) + timedelta(seconds=tick)).strftime("%Y-%m-%dT%X.1234567Z")
    return None


def locations(version, without):
    return [
        {
            "id": id,
            "area": area,
            "resourceName": resource,
            "routeTemplate": ("_apis/" if area == "Security" else "{project}/_apis/") + template,
            "resourceVersion": resource_version,
            "minVersion": "1.0",
            "maxVersion": version,
            "releasedVersion": version,
        }
        for id, (area, resource, template, resource_version) in LOCATIONS.items()
        if not {area, resource} & set(without)
    ]


def definition_json(definition, *, full=False):
    reply = {
        "id": definition.id,
        "name": definition.name,
        "path": definition.folder,
        "type": "build",
        "queueStatus": definition.queue_status,
        "revision": 1,
        "project": {"id": PROJECT_ID},
    }
    if full:
        reply["process"] = {"type": 2, "yamlFilename": definition.yaml} if definition.yaml else {"type": 1}
        reply["repository"] = {"id": definition.repository, "name": definition.repository, "type": "GitHub"}
        reply |= {"triggers": definition.triggers} if definition.triggers else {}
    return reply


def build_json(build, project_url, *, trigger_info, shown_parameters):
    status, result = ("completed", build.stale_result) if build.stale_for else (build.status, build.result)
    invalid = build.outcome.invalid if status == "completed" else ""
    triggered = trigger_info and build.reason == "resourceTrigger"
    return present(
        {
            "id": build.id,
            "buildNumber": build.number,
            "definition": definition_json(build.definition),
            "status": status,
            "result": result,
            "reason": build.reason,
            "sourceBranch": f"refs/heads/{build.branch}",
            "sourceVersion": build.commit,
            "queueTime": moment(build.queued),
            "startTime": moment(build.started),
            "finishTime": moment(build.finished) if status == "completed" else None,
            "tags": build.tags,
            "deleted": build.deleted or None,
            "templateParameters": shown_parameters(build.parameters) or None,
            "triggerInfo": _trigger_info(build) if triggered else {},
            "validationResults": [{"result": "error", "message": invalid}] if invalid else [],
            "uri": f"vstfs:///Build/Build/{build.id}",
            "url": f"{project_url}/_apis/build/Builds/{build.id}",
            "_links": {"web": {"href": f"{project_url}/_build/results?buildId={build.id}"}},
        }
    )


def _trigger_info(build):
    return {
        "alias": build.definition.alias,
        "artifactType": "Pipeline",
        "source": build.consumed.name,
        "pipelineId": str(build.consumed.id),
        "version": build.consumed.number,
    }


def timeline_records(build, attempts):
    """Children come before their parents, since the service promises no order."""
    return [record for attempt in attempts for record in _stage_records(build, attempt)][::-1]


def _stage_records(build, attempt):
    def record(kind, name, parent, result, *, identifier=None, errors=(), warnings=(), log=None, **more):
        issues = [("error", text) for text in errors] + [("warning", text) for text in warnings]
        return present(
            {
                "id": guid(build.id, stage, attempt.number, kind, name, *([parent["id"]] if parent else [])),
                "parentId": parent and parent["id"],
                "type": kind,
                "name": name,
                "identifier": identifier,
                "attempt": attempt.number,
                "state": "completed" if attempt.finished else "inProgress" if attempt.started else "pending",
                "result": result,
                "startTime": moment(attempt.started),
                "finishTime": moment(attempt.finished),
                "issues": [{"type": kind, "message": message} for kind, message in issues] or None,
                "log": log and {"id": log, "type": "Container"},
                **more,
            }
        )

    stage, outcome = attempt.stage, attempt.outcome
    top = record("Stage", f"{stage} stage", None, attempt.result, identifier=stage)
    top["previousAttempts"] = [
        {
            "attempt": number,
            "timelineId": guid(build.id, stage, number),
            "recordId": guid(build.id, stage, number, "Stage", top["name"]),
        }
        for number in range(1, attempt.number)
    ]
    if outcome is None and (kind := build.outcome.checkpoint):
        checkpoint = record("Checkpoint", "Checkpoint", top, None, state="inProgress")
        return [top, checkpoint, record(kind, kind, checkpoint, None, state="inProgress")]
    if attempt.skipped:  # it has its phases, and no job
        return [top, record("Phase", "Linux", top, "skipped", identifier=f"{stage}.Linux")]
    if outcome is None:
        return [top]
    parent = top if build.definition.yaml else None
    records = [top, record("Checkpoint", "Checkpoint", top, "succeeded", attempt=1)] if parent else []
    for tried in {tried.name: tried for tried in attempt.tries}.values():
        name, ending = tried.name, tried.outcome
        result = ending.result.replace("partiallySucceeded", "succeededWithIssues")
        phase = record("Phase", name, parent, result, identifier=f"{stage}.{name}")
        if result == "skipped":
            records.append(phase)
            continue
        said = {"errors": ending.job_errors, "warnings": ending.job_warnings}
        identifier = f"{stage}.{name}.__default"
        job = record("Job", name, phase, result, identifier=identifier, attempt=tried.number, **said)
        log = None if ending.log is None and not ending.step_errors else tried.log_id
        records += [
            phase,
            job,
            record("Task", "Checkout", job, "succeeded", warnings=["The clone is shallow."], log=1, order=1),
            record(
                "Task", "Build and test", job, ending.step_result, errors=ending.step_errors, log=log, order=2
            ),
            *(
                record("Task", later, job, ending.later_steps, order=order)
                for order, later in enumerate(("Sign", "Publish", "Post-job: Checkout"), 3)
            ),
        ]
    return records


def test_run_json(build, attempt, job, *, reference, dates):
    tests = len(job.outcome.tests)
    return present(
        {
            "id": job.log_id,
            "name": f"{attempt.stage} tests",
            "state": "Completed",
            "totalTests": tests + 1,
            "passedTests": 1,
            "unanalyzedTests": tests,
            "completedDate": moment(attempt.finished) if dates else None,
            "pipelineReference": {
                "pipelineId": build.id,
                "stageReference": {"stageName": attempt.stage, "attempt": attempt.number},
                "phaseReference": {"phaseName": job.name, "attempt": attempt.number},
                "jobReference": {"jobName": "__default", "attempt": job.number},
            }
            if reference
            else None,
        }
    )


def test_results_json(job):
    results = [{"id": 100000, "automatedTestName": "test_abs", "outcome": "Passed"}]
    for name, details in job.outcome.tests.items():
        outcome, message = details if isinstance(details, tuple) else ("Failed", details)
        results.append(
            {
                "id": 100000 + len(results),
                "testCaseTitle": name,
                "automatedTestName": name,
                "outcome": outcome,
                "errorMessage": message,
                "stackTrace": f"at {name}",
            }
        )
    return results
