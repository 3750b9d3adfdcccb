"""The built-in rules on small pipelines in the style of ONNX Runtime's."""

import pytest

from orchestrator.doctor.packaging import find_pipelines
from orchestrator.git import Repository, Snapshot
from orchestrator.playbook import load_playbook
from tests.azure.helpers import consumer_yaml
from tests.support import repos

RULES = load_playbook("onnxruntime").packaging
FOLDER = "tools/ci_build/github/azure-pipelines"
RUN = "python onnx_backend_test_series.py"
OFFICIAL = "extends:\n  template: v1/1ES.Official.PipelineTemplate.yml@other\n"
SCRIPTS = {
    "scripts/in_docker.sh": "docker run image /src/tests.sh",
    "scripts/tests.sh": 'BUILD_ARGS="--test --parallel --build_wheel"',
    "scripts/upload.sh": "twine upload dist/*",
}


@pytest.fixture(scope="module")
def find(tmp_path_factory):
    repo = repos.init(tmp_path_factory.mktemp("packaging") / "checkout")
    snapshot = Snapshot(Repository(repo), repos.commit(repo, {"README": ""}))

    def find(files):
        changes = {f"{FOLDER}/{name}": text.encode() for name, text in (SCRIPTS | files).items()}
        return {found.file: found for found in find_pipelines(snapshot.with_changes(changes), RULES)}

    return find


def test_pipelines_that_are_added_later_are_taken_and_tied(find):
    found = find(
        {
            "plugin-npu-pipeline.yml": "",
            "plugin-npu-arm-pipeline.yml": "",
            "plugin-npu-test-pipeline.yml": consumer_yaml("Plugin\\NPU Plugin EP Packaging Pipeline"),
            "crates.yml": OFFICIAL,
            "smoke.yml": consumer_yaml("Rust"),
            "linux-ci-pipeline.yml": "steps: []",
            "ci-report.yml": consumer_yaml("Linux CI Pipeline"),
        }
    )
    assert {file: each.producer and each.producer.file for file, each in found.items()} == {
        "plugin-npu-pipeline.yml": None,
        "plugin-npu-arm-pipeline.yml": None,
        "plugin-npu-test-pipeline.yml": "plugin-npu-pipeline.yml",
        "crates.yml": None,
        "smoke.yml": None,
    }


@pytest.mark.parametrize(
    ("steps", "publishes"),
    [
        ("- script: npm publish", True),
        ("- script: $(Folder)/upload.sh", True),
        ("- task: NuGetCommand@2\n  inputs:\n    command: push\n    publishVstsFeed: x", True),
        ("- ${{ if eq(parameters.Never, true) }}:\n  - task: 1ES.PublishNuget@1", True),
        ("- task: Docker@2\n  inputs:\n    command: push\n    repository: cache", False),
        ("- task: PublishPipelineArtifact@1\n# - script: npm publish", False),
    ],
)
def test_what_publishes_is_left_out_with_its_consumers(find, steps, publishes):
    found = find(
        {
            "py-packaging-pipeline.yml": "steps:\n- template: templates/a.yml",
            "templates/a.yml": f"steps:\n- template: a.yml\n{steps}",
            "test.yml": consumer_yaml("Python packaging pipeline"),
        }
    )
    assert [bool(each.left_out) for each in found.values()] == [publishes, publishes]


@pytest.mark.parametrize(
    ("step", "runs"),
    [
        (f"script: {RUN}", True),
        (f"script: {RUN}; exit 0", False),
        (f"script: '# {RUN}'", False),
        ("script: cp onnx_backend_test_series.py out", False),
        (f"{{script: {RUN}, continueOnError: true}}", False),
        (f"{{script: {RUN}, enabled: false}}", False),
        (f"${{{{ if eq(parameters.tests, true) }}}}: [script: {RUN}]", True),
        (f"${{{{ if eq(parameters.device, 'GPU') }}}}: [script: {RUN}]", False),
        (f"${{{{ if eq(variables.Unknown, 1) }}}}: [script: {RUN}]", False),
        ("script: in_docker.sh -d ${{ parameters.device }}", True),
        ("script: in_docker.sh -d GPU", False),
        ("script: other.sh -d CPU", False),
    ],
)
def test_node_tests_are_marked_only_where_they_can_fail_the_run(find, step, runs):
    template = (
        "parameters: {tests: true, device: GPU}\njobs:\n- job: Wheels_${{ parameters.device }}\n  steps:\n"
    )
    (found,) = find(
        {
            "py-packaging-pipeline.yml": "jobs:\n- template: templates/a.yml\n  parameters: {device: CPU}",
            "templates/a.yml": f"{template}  - {step}",
        }
    ).values()
    assert (found.node_test_jobs, found.gate) == (["*Wheels*"] if runs else [], runs)


def test_what_cannot_be_tied_to_one_producer_is_left_out(find):
    found = find(
        {
            "computed-packaging.yml": consumer_yaml("$(Producer)"),
            "broken-packaging.yml": "resources:\n  pipelines: [",
            "a-packaging.yml": consumer_yaml("b-packaging"),
            "b-packaging.yml": consumer_yaml("a-packaging"),
        }
    )
    assert len(found) == 4 and all(each.left_out for each in found.values())
