"""`integrate refresh` with re-registered kernels, generated files and deferred skips."""

from dataclasses import replace

import pytest

from orchestrator.branch.amending import without_digest
from tests.defer.sample import FILTERS, Sample
from tests.generate import sample_runtime
from tests.generate.sample_runtime import KERNEL_DOC, TRANSPOSE_ROW
from tests.kernels.runtime import CPU, TABLE, Runtime, class_name, cpu_kernels, kernel, labels, table
from tests.refresh.helpers import change, on_main, refresh, tree_of_a_fresh_start
from tests.support.disks import copy_folder
from tests.support.repos import SUBMODULE, git

REGISTERING = [("bump", "v1.19.0"), ("kernels",), ("kernels", "--op", "Cast")]
GENERATING = [("bump", "v1.18.0"), ("kernels",), ("generate",)]


def with_commands(runtime, commands):
    for words in commands:
        runtime.run(*words)
    return runtime


def copy_of(runtime, folder):
    copy_folder(runtime.path.parent, folder)
    copy = replace(runtime, path=folder / runtime.path.name)
    copy.git("remote", "set-url", "origin", f"{copy.path}.origin.git")
    return copy


@pytest.fixture(scope="module")
def _registered(tmp_path_factory, onnx_with_ops):
    path, files = tmp_path_factory.mktemp("registered") / "runtime", cpu_kernels(Cast=23, Transpose=23)
    return with_commands(Runtime.create(path, onnx_with_ops, files, "1.18.0"), REGISTERING)


@pytest.fixture(scope="module")
def _generated(tmp_path_factory, onnx_with_ops):
    path = tmp_path_factory.mktemp("generated") / "runtime"
    return with_commands(sample_runtime.create(path, onnx_with_ops, {}), GENERATING)


@pytest.fixture
def registered(_registered, tmp_path):
    return copy_of(_registered, tmp_path)


@pytest.fixture
def generated(_generated, tmp_path):
    return copy_of(_generated, tmp_path)


def test_kernels_stay_though_the_base_has_got_the_same_onnx_meanwhile(registered):
    runtime = registered
    before = runtime.read(TABLE)
    on_main(runtime, {"README.md": "Step 1"}, {SUBMODULE: runtime.git("rev-parse", f"HEAD:{SUBMODULE}")})

    refresh(runtime)

    assert runtime.read(TABLE) == before


def test_kernels_are_registered_again_also_those_that_were_named_or_are_new(registered):
    runtime = registered
    on_main(runtime, cpu_kernels(Cast=23, Flatten=23, Transpose=23))

    result = refresh(runtime)

    assert (result["settled"], result["updated"]) == ([TABLE], [f"{CPU}/flatten.cc"])
    status = runtime.run("status", "--json").json
    assert sorted(labels(status["kernels"]["registered"])) == ["Cast-24", "Flatten-24", "Transpose-24"]
    assert status["kernels"]["manual"] == []
    assert runtime.git("rev-parse", "HEAD^{tree}") == tree_of_a_fresh_start(runtime, *REGISTERING)


def test_what_a_person_built_on_a_kernel_stays_and_what_they_took_back_stays_out(registered):
    runtime = registered
    runtime.git("revert", "--no-edit", "HEAD")
    source = f"{CPU}/transpose.cc"
    change(runtime, {source: ("<float>", "<double>")})
    mine = runtime.read(source)
    on_main(runtime, cpu_kernels(Cast=23, Elu=22, Transpose=23))

    assert refresh(runtime)["settled"] == [TABLE]

    assert runtime.read(source) == mine
    assert runtime.read(TABLE).count(class_name("Transpose", 24)) == 2
    assert "24, Cast" not in runtime.read(TABLE)


def test_a_kernel_that_cannot_be_registered_again_needs_a_person(tmp_path, onnx_with_ops):
    runtime = Runtime.create(tmp_path / "runtime", onnx_with_ops, cpu_kernels(Transpose=23), "1.18.0")
    runtime.run("bump", "v1.19.0")
    runtime.kernels()
    files = {
        TABLE: table(class_name("Transpose", 23), class_name("Elu", 22)),
        f"{CPU}/transpose.cc": kernel("Elu", 22) + "REGISTER_SOMEHOW(Transpose);\n",
    }
    on_main(runtime, files)

    assert "Transpose-24 can no longer" in str(refresh(runtime, expect=1)["reasons"])


def with_doubles(runtime):
    """On main, Transpose serves another type."""
    row = (TRANSPOSE_ROW, TRANSPOSE_ROW.replace("float", "double"))
    on_main(runtime, {sample_runtime.TRANSPOSE: ("<float>", "<double>"), KERNEL_DOC: row})


def test_generated_files_are_written_afresh(generated):
    runtime = generated
    with_doubles(runtime)

    assert KERNEL_DOC in refresh(runtime)["settled"]

    assert runtime.generate("--dry-run")["changed"] == []
    assert runtime.git("rev-parse", "HEAD^{tree}") == tree_of_a_fresh_start(runtime, *GENERATING)


def test_a_persons_edit_of_a_generated_file_is_kept(generated):
    runtime = generated
    change(runtime, {KERNEL_DOC: ("## Supported", "## All supported")})
    with_doubles(runtime)

    refresh(runtime)

    assert runtime.read(KERNEL_DOC).startswith("## All supported")
    assert "|||[21, 22]|**T** = tensor(double)|" in runtime.read(KERNEL_DOC)


def test_an_edit_that_was_amended_into_the_tools_commit_is_not_lost(generated):
    runtime = generated
    (runtime.path / KERNEL_DOC).write_bytes(f"Mine\n{runtime.read(KERNEL_DOC)}".encode())
    runtime.git("commit", "-q", "--all", "--amend", "--no-edit")
    amended = runtime.git("rev-parse", "HEAD")
    with_doubles(runtime)

    refresh(runtime)
    assert runtime.read(KERNEL_DOC).startswith("Mine\n") and "tensor(double)" in runtime.read(KERNEL_DOC)

    # A commit of an earlier release has no digest.
    runtime.git("reset", "-q", "--hard", amended)
    runtime.git("commit", "-q", "--amend", "-m", without_digest(runtime.git("log", "-1", "--format=%B")))
    assert refresh(runtime, expect=1)["conflicts"] == [KERNEL_DOC]


def test_deferred_skips_follow_those_that_the_base_has_gained(tmp_path):
    sample = Sample.create(tmp_path)
    skipped = sample.defer("Det")["skipped"]
    on_main(sample, {FILTERS: ('" // theirs', '", // theirs\r\n\t\t"^test_new"')})

    assert refresh(sample)["settled"] == [FILTERS]

    assert "^test_new" in sample.filters
    assert "\n" not in sample.filters.replace("\r\n", "")
    assert sample.plan()["defer"]["skipped"] == skipped
    assert git(sample.repo, "status", "--porcelain") == ""
