"""Where a skip goes: the C++ runner's list, and each provider's."""

import json
from pathlib import Path

import pytest

from orchestrator.conformance.cpp_skips import CppSkips
from orchestrator.conformance.filter_edits import plan_edits
from orchestrator.conformance.filters import skipped_tests
from orchestrator.conformance.jsonc import Jsonc
from orchestrator.conformance.model import Result
from orchestrator.conformance.projectfiles import ProjectFile, SavedFile
from orchestrator.conformance.settings import Settings
from orchestrator.files import Document
from orchestrator.playbook import load_playbook

RULES = load_playbook("onnxruntime").conformance
IN_A_FUNCTION = """\
std::unique_ptr<std::set<BrokenTest>> GetBrokenTests(const std::string& provider_name) {
  auto broken_tests = std::make_unique<std::set<BrokenTest>>(std::initializer_list<BrokenTest>{
      // {"commented", "out"},
      {"listed",
       "expect {4}} got // 3"},
#ifdef TRAINING
      {"guarded", "type error", {"opset12"}},
#endif
      {"last", "no comma", {}}});

  if (provider_name == "cuda") {
#ifdef _WIN32
    broken_tests->insert({"windows", "flaky"});
#endif
    broken_tests->insert({"gpu", "flaky"});
  }
  return broken_tests;
}
"""
IN_MAIN = """\
int real_main() {
  if (enable_cuda) { add(); }
  bool enable_dml = false;
  static const ORTCHAR_T* immutable_broken_tests[] =
      {ORT_TSTR("last")};
  std::set<BrokenTest> broken_tests = {
    {"listed", "bug"},
  };
  if (enable_cuda) {
    broken_tests.insert({"gpu", "flaky"});
  }
}
"""


def plan(source, provider="cpu", **failures):
    filters = ProjectFile("filters", Document("{}"), Path(), Jsonc("filters", "{}"))
    cpp = SavedFile("cpp", Document(source), Path())
    settings = Settings(RULES, filters, None, cpp, (CppSkips("cpp", source),))
    results = [Result(test=f"test_{name}", outcome="fail", **facts) for name, facts in failures.items()]
    files = plan_edits(results, (), settings, "1.23.0", provider).files
    lists = Jsonc("filters", files.get(filters, b"{}").decode())
    return lists, files.get(cpp, source.encode()).decode()


@pytest.mark.parametrize("source", [IN_A_FUNCTION, IN_MAIN])
def test_an_entry_counts_only_where_every_build_has_it(source):
    skips = CppSkips("cpp", source)
    assert skips.listed(None) == {"test_listed", "test_last"}
    assert skips.listed("cuda") - skips.listed(None) == {"test_gpu"}


def test_only_what_would_fail_in_cpp_is_listed_there():
    _, written = plan(
        IN_A_FUNCTION,
        wrong={"cause": "onnx-test-data", "evidence": 'a "quoted" C:\\path'},
        throws={"cause": "undecided", "stage": "run"},
        crashes={"cause": "crash", "stage": "crash"},
        refused={"cause": "undecided", "stage": "load"},
        no_kernel={"cause": "missing-kernel", "stage": "load"},
        binding={"cause": "environment", "stage": "run"},
        fell_back={"cause": "cpu-fallback", "local": True},
        listed={"cause": "disagreement"},
    )
    added = [json.loads(f"[{line.strip()[1:-2]}]") for line in written.splitlines()[2:5]]
    assert [name for name, _ in added] == ["wrong", "throws", "crashes"]
    assert added[0][1].endswith('a "quoted" C:\\path')
    assert written.splitlines()[5:] == IN_A_FUNCTION.splitlines()[2:]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("provider", ["cpu", "cuda", "dml"])
@pytest.mark.parametrize("form", [IN_A_FUNCTION, IN_MAIN], ids=["function", "main"])
def test_lines_are_only_added_and_only_once(form, provider, newline):
    source, failure = form.replace("\n", newline), {"cause": "disagreement"}
    _, written = plan(source, provider, wrong=failure)
    remaining = iter(written.split(newline))
    assert all(line in remaining for line in source.split(newline))
    assert written.count("\n") == written.count(newline)
    assert ("test_wrong" in CppSkips("cpp", written).listed(None)) == (provider == "cpu")
    assert "test_wrong" in CppSkips("cpp", written).listed(provider)
    assert plan(written, provider, wrong=failure)[1] == written


@pytest.mark.parametrize(
    ("provider", "lists"),
    [
        ("cuda", {"current_failing_tests": ["^test_wrong_cuda$"]}),
        ("webgpu", {"current_failing_tests_WEBGPU": ["^test_wrong_cpu$"]}),
        ("azure", {}),
    ],
)
def test_a_providers_failure_is_skipped_on_that_provider_alone(provider, lists):
    filters, _ = plan(IN_A_FUNCTION, provider, wrong={"cause": "disagreement"})
    assert filters.value == lists
    assert bool(skipped_tests(RULES.on_provider(provider), filters, ["test_wrong"], 64, int)) == bool(lists)
    assert not skipped_tests(RULES, filters, ["test_wrong"], 64, int)
