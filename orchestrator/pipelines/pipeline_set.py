"""All pipelines of an integration, each with its runner and its producer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from graphlib import CycleError

from orchestrator.config import name_key, producers_first
from orchestrator.errors import UsageError, did_you_mean
from orchestrator.pipelines.model import Pipeline, Revision
from orchestrator.pipelines.runner import Runner


class PipelineSet:
    def __init__(self, runners: Sequence[Runner], revision: Revision | None) -> None:
        self.by_runner: list[tuple[Runner, list[Pipeline]]] = []
        self._by_name: dict[str, Pipeline] = {}
        self._runners: dict[str, Runner] = {}
        for runner in runners:
            pipelines = [self._add(pipeline, runner) for pipeline in runner.pipelines(revision)]
            if pipelines:
                self.by_runner.append((runner, pipelines))
        self.producers_first = self._ordered()
        self.gates = [pipeline for pipeline in self if pipeline.is_gate]
        self._ahead = {gate.key for gate in self.gates}
        for pipeline in reversed(self.producers_first):
            if pipeline.key in self._ahead and (producer := self.producer_of(pipeline)):
                self._ahead.add(producer.key)

    def __iter__(self) -> Iterator[Pipeline]:
        return iter(self._by_name.values())

    def __len__(self) -> int:
        return len(self._by_name)

    def runner_of(self, key: str) -> Runner:
        return self._runners[_kind(key)]

    def reaches(self, key: str) -> bool:
        """Also true for a pipeline that has left the config, while its service is still in use."""
        return _kind(key) in self._runners

    def producer_of(self, pipeline: Pipeline) -> Pipeline | None:
        return self._by_name[name_key(pipeline.after)] if pipeline.after else None

    def waits_for_gates(self, pipeline: Pipeline) -> bool:
        """All do but the gates, the producers that these need, and workflows that start themselves."""
        return bool(self.gates) and pipeline.key not in self._ahead and not pipeline.starts_itself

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
        producers = {
            key: it.after and name_key(self.named(it.after).name) for key, it in self._by_name.items()
        }
        try:
            return [self._by_name[key] for key in producers_first(producers)]
        except CycleError as cycle:
            name = self._by_name[cycle.args[1][0]].name
            raise UsageError(f"'{name}' waits for itself.", "Correct the 'after' keys.") from None


def _kind(key: str) -> str:
    return key.partition(":")[0]
