"""All pipelines of an integration, each with its runner and its producer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError

from orchestrator.config import name_key, producers_first
from orchestrator.errors import UsageError, did_you_mean
from orchestrator.pipelines.model import Pipeline, Revision, Workflow
from orchestrator.pipelines.runner import Runner


class PipelineSet:
    def __init__(
        self, runners: Sequence[Runner], revision: Revision | None, seen: Mapping[str, Workflow] | None = None
    ) -> None:
        """`seen` holds the workflows of earlier polls, by key. They stay when their runs are deleted."""
        self.by_runner: list[tuple[Runner, list[Pipeline]]] = []
        self._by_name: dict[str, Pipeline] = {}
        self._runners: dict[str, Runner] = {}
        for runner in runners:
            found = {pipeline.key: pipeline for pipeline in runner.pipelines(revision)}
            for key, workflow in (seen or {}).items():
                if revision and runner.follows(key):
                    found.setdefault(key, Pipeline(workflow.name, key, starts_itself=True, workflow=workflow))
            if found:
                self.by_runner.append((runner, [self._add(pipeline, runner) for pipeline in found.values()]))
        self.producers_first = self._ordered()
        self.gates = [pipeline for pipeline in self if pipeline.is_gate]
        self._gates_and_their_producers = {gate.key for gate in self.gates}
        for pipeline in reversed(self.producers_first):
            if pipeline.key in self._gates_and_their_producers and (producer := self.producer_of(pipeline)):
                self._gates_and_their_producers.add(producer.key)

    def __iter__(self) -> Iterator[Pipeline]:
        return iter(self._by_name.values())

    def __len__(self) -> int:
        return len(self._by_name)

    def runner_of(self, key: str) -> Runner:
        return self._runners[_kind(key)]

    def reaches(self, key: str) -> bool:
        """Whether its service is in use. The pipeline itself may have left the config."""
        return _kind(key) in self._runners

    def producer_of(self, pipeline: Pipeline) -> Pipeline | None:
        return self._by_name[name_key(pipeline.after)] if pipeline.after else None

    def waits_for_gates(self, pipeline: Pipeline) -> bool:
        """False for the gates, the producers that they need, and workflows that start themselves."""
        if not self.gates or pipeline.starts_itself:
            return False
        return pipeline.key not in self._gates_and_their_producers

    def takes_packages(self, pipeline: Pipeline) -> bool:
        """Across runners, `after` only sets the order."""
        producer = self.producer_of(pipeline)
        return producer is not None and self.runner_of(producer.key) is self.runner_of(pipeline.key)

    def named(self, name: str) -> Pipeline:
        if pipeline := self._by_name.get(name_key(name)):
            return pipeline
        hint = did_you_mean(name, (pipeline.name for pipeline in self))
        raise UsageError(f"No pipeline is named '{name}'.", hint or "`integrate status` lists the pipelines.")

    def _add(self, pipeline: Pipeline, runner: Runner) -> Pipeline:
        if name_key(pipeline.name) in self._by_name:
            pipeline = replace(pipeline, name=f"{pipeline.name} ({pipeline.key})")
        self._by_name[name_key(pipeline.name)] = pipeline
        self._runners[_kind(pipeline.key)] = runner
        return pipeline

    def _ordered(self) -> list[Pipeline]:
        producers: dict[str, str | None] = {}
        for name, pipeline in self._by_name.items():
            producers[name] = name_key(self.named(pipeline.after).name) if pipeline.after else None
        try:
            return [self._by_name[key] for key in producers_first(producers)]
        except CycleError as cycle:
            name = self._by_name[cycle.args[1][0]].name
            raise UsageError(f"'{name}' waits for itself.", "Correct the 'after' keys.") from None


def _kind(key: str) -> str:
    return key.partition(":")[0]
