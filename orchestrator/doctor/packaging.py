"""A checkout's packaging pipelines and their consumers, as the playbook's rules find them in its YAML."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.config import name_key
from orchestrator.doctor.templates import Contents, PipelineFiles, Step
from orchestrator.git import Snapshot
from orchestrator.git.snapshot import glob_matches
from orchestrator.patterns import find_all
from orchestrator.pipelines.azure.resources import Resource, UnreadableError, consumed_by
from orchestrator.playbook.packaging import NodeTestStep, PackagingRules
from orchestrator.project import Project
from orchestrator.words import clip

_LONGEST_QUOTE = 40
_IN_ANY_NAME = {"pipeline", "pipelines", "packaging", "package"}


@dataclass
class FoundPipeline:
    path: str
    name: str
    resources: list[Resource] = field(default_factory=list)
    producer: "FoundPipeline | None" = None
    node_test_jobs: list[str] = field(default_factory=list)
    """A pattern for each job that runs onnx's node tests."""
    gate: bool = False
    publishes: bool = False
    left_out: str = ""
    """Why it should not be run, as a clause."""

    @property
    def file(self) -> str:
        return posixpath.basename(self.path)

    @property
    def is_consumer(self) -> bool:
        return bool(self.resources)


def packaging_pipelines(project: Project) -> list[FoundPipeline]:
    snapshot = Snapshot(project.repository, project.repository.head())
    return find_pipelines(snapshot, project.table_or_built_in("packaging", PackagingRules))


def find_pipelines(snapshot: Snapshot, rules: PackagingRules) -> list[FoundPipeline]:
    """In the order of their files, with each consumer after its producer."""
    if not (paths := snapshot.glob(*rules.files) if rules.files else []):
        return []
    files = PipelineFiles(snapshot, [*rules.files, *rules.follow])
    everything = [_read(files, path, rules) for path in paths]
    for pipeline in everything:
        _link(pipeline, everything, rules)
    taken = [pipeline for pipeline in everything if _is_taken(pipeline, files, rules)]
    contents = {pipeline.path: files.contents(pipeline.path) for pipeline in taken}
    templates = {path for user, used in contents.items() for path in used.texts if path != user}
    taken = [pipeline for pipeline in taken if pipeline.path not in templates]
    for pipeline in taken:
        _judge(pipeline, contents[pipeline.path], files, rules)
    for pipeline in taken:
        producers = _producers(pipeline)
        if any(other.left_out or other.path in templates or other is pipeline for other in producers):
            pipeline.left_out = pipeline.left_out or f"it takes the packages of {producers[0].file}"
    _choose_the_gate(taken, rules)
    _make_names_distinct(taken)
    return sorted(taken, key=_chain_of_paths)


def _chain_of_paths(pipeline: FoundPipeline) -> list[str]:
    """From its first producer to itself."""
    return [producer.path for producer in reversed(_producers(pipeline))] + [pipeline.path]


def _read(files: PipelineFiles, path: str, rules: PackagingRules) -> FoundPipeline:
    file = posixpath.basename(path)
    pipeline = FoundPipeline(path, rules.names.get(file, posixpath.splitext(file)[0]))
    try:
        # A producer of another project is not built from this branch, so nothing is tied to it.
        resources = consumed_by(files.snapshot, path)
        pipeline.resources = [resource for resource in resources if not resource.project]
    except UnreadableError as error:
        pipeline.left_out = str(error)
    if len(pipeline.resources) > 1 or any(resource.is_computed for resource in pipeline.resources):
        pipeline.left_out = "its YAML does not name one producer"
    return pipeline


def _link(consumer: FoundPipeline, pipelines: Sequence[FoundPipeline], rules: PackagingRules) -> None:
    if not consumer.is_consumer or consumer.left_out:
        return
    source = re.split(r"[\\/]", consumer.resources[0].source)[-1]
    matches = [pipeline for pipeline in pipelines if name_key(pipeline.name) == name_key(source)]
    matches = matches or _named_like(source, pipelines, rules)
    if len(matches) == 1 and matches[0] is consumer:
        consumer.resources = []  # it reads its own earlier runs
    elif len(matches) == 1:
        consumer.producer = matches[0]
        consumer.producer.name = source


def _named_like(
    source: str, pipelines: Sequence[FoundPipeline], rules: PackagingRules
) -> list[FoundPipeline]:
    """For a producer that the playbook does not name: all words of its file's name must be in `source`.

    Those with the most words win.
    """
    by_word_count: dict[int, list[FoundPipeline]] = {}
    for pipeline in pipelines:
        words = _words(posixpath.splitext(pipeline.file)[0])
        is_candidate = pipeline.file not in rules.names and not pipeline.is_consumer
        if is_candidate and words and words <= _words(source):
            by_word_count.setdefault(len(words), []).append(pipeline)
    return by_word_count[max(by_word_count)] if by_word_count else []


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+|\d+", name.casefold().replace("python", "py"))) - _IN_ANY_NAME


def _producers(pipeline: FoundPipeline) -> list[FoundPipeline]:
    """Nearest first. In a cycle, the pipeline is among its own producers."""
    chain: list[FoundPipeline] = []
    producer = pipeline.producer
    while producer and not any(producer is earlier for earlier in chain):
        chain.append(producer)
        producer = producer.producer
    return chain


def _is_taken(pipeline: FoundPipeline, files: PipelineFiles, rules: PackagingRules) -> bool:
    first = [pipeline, *_producers(pipeline)][-1]
    # If its producer is not known here, the service will tell which it is.
    return first.is_consumer or bool(_first_match("take", rules.take, {first.path: _named(first, files)}))


def _named(pipeline: FoundPipeline, files: PipelineFiles) -> str:
    """Its text, with its file's name as the first line."""
    return f"{pipeline.file}\n{files.text(pipeline.path)}"


def _judge(pipeline: FoundPipeline, contents: Contents, files: PipelineFiles, rules: PackagingRules) -> None:
    texts = contents.texts | {pipeline.path: _named(pipeline, files)}
    if where := _first_match("publishes", rules.publishes, texts):
        pipeline.publishes, pipeline.left_out = True, f"it publishes or releases ({where})"
    jobs = {step.job for step in contents.steps if any(_runs(rule, step, files) for rule in rules.node_tests)}
    pipeline.node_test_jobs = sorted({f"*{job}*" if job else "*" for job in jobs})


def _runs(rule: NodeTestStep, step: Step, files: PipelineFiles) -> bool:
    if not _first_match("node_tests", [rule.step], {"a step": step.text}):
        return False
    return not rule.script or bool(
        _first_match("node_tests", [rule.script], files.scripts_called_by(step.text))
    )


def _first_match(key: str, patterns: Iterable[str], texts: Mapping[str, str]) -> str:
    """Says what was found, and where."""
    for pattern in patterns:
        for path, match in find_all(f"packaging.{key}", pattern, texts, most=1):
            return f"'{clip(' '.join(match[0].split()), _LONGEST_QUOTE)}' in {posixpath.basename(path)}"
    return ""


def _choose_the_gate(pipelines: Sequence[FoundPipeline], rules: PackagingRules) -> None:
    for glob in rules.gate:
        for pipeline in pipelines:
            can_be_gate = pipeline.node_test_jobs and not (pipeline.left_out or pipeline.is_consumer)
            if can_be_gate and glob_matches(pipeline.file, [glob]):
                pipeline.gate = True
                return


def _make_names_distinct(pipelines: Sequence[FoundPipeline]) -> None:
    names = [name_key(pipeline.name) for pipeline in pipelines]
    for pipeline in pipelines:
        if names.count(name_key(pipeline.name)) > 1:
            pipeline.name = pipeline.path
