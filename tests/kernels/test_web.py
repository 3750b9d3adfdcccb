"""WebGPU and JS: entries behind aliases, factory templates, a generated doc, and the config's choice."""

import pytest

from tests.kernels.runtime import FLOAT, class_name, cpu_kernels, labels

JS, WEBGPU = "onnxruntime/core/providers/js", "onnxruntime/core/providers/webgpu"
ON_JS, ON_WEBGPU = "kJsExecutionProvider", "kWebGpuExecutionProvider"
JS_TABLE, WEBGPU_TABLE = f"{JS}/js_execution_provider.cc", f"{WEBGPU}/webgpu_execution_provider.cc"
DOC, CAST = "js/web/docs/webgpu-operators.md", f"{WEBGPU}/cast.cc"


def aliases(provider, before=""):
    closed, opened = (class_name("Op", "Start", end, provider=provider) for end in ("End", None))
    return (
        f"#define INFO_VERSIONED(Start, End, Op) \\\n  BuildKernelCreateInfo<{before}{closed}>\n"
        f"#define INFO(Start, Op) \\\n  BuildKernelCreateInfo< \\\n  {before}{opened}>\n"
    )


def definition(op, start, provider):
    return f"ONNX_OPERATOR_KERNEL_EX({op}, kOnnxDomain, {start}, {provider},\n{FLOAT}, {op});\n"


def factory(name, versions):
    return (
        f"template <int Start, int End>\nKernelCreateInfo {name}(bool wide) {{\n"
        f'  return {{KernelDefBuilder().SetName("Cast").SinceVersion({versions}).Build(), make}};\n}}\n'
    )


JS_FILES = {
    JS_TABLE: aliases(ON_JS)
    + f"class {class_name('Pad', 19, provider=ON_JS)};\nFn table[] = {{\n    INFO(19, Pad),\n}};\n",
    f"{JS}/pad.cc": definition("Pad", 19, ON_JS),
    DOC: "| Pad | ai.onnx(18,19+); com.microsoft(19+) |  |\n",
}
WEBGPU_FILES = {
    WEBGPU_TABLE: aliases(ON_WEBGPU, "class ")
    + "Fn table[] = {\n    INFO(19, Pad),\n};\nvoid Add() {\n"
    + "  CHECK(registry->Register(CreateCastVersionedKernelInfo<13, 18>(wide)));\n"
    + "  CHECK(registry->Register(CreateCastKernelInfo<19>(wide)));\n}\n",
    f"{WEBGPU}/pad.cc": definition("Pad", 19, ON_WEBGPU),
    CAST: factory("CreateCastVersionedKernelInfo", "Start, End")
    + factory("CreateCastKernelInfo", "Start")
    + "template KernelCreateInfo CreateCastVersionedKernelInfo<13, 18>(bool);\n"
    + "template KernelCreateInfo CreateCastKernelInfo<19>(bool);\n",
}


def test_js_keeps_its_aliases_declarations_and_generated_doc_in_step(plan):
    result, edited = plan(JS_FILES, "1.19.0", providers=["js"])

    entries = "INFO_VERSIONED(21, 22, Pad), INFO_VERSIONED(23, 23, Pad), INFO(24, Pad),"
    assert entries in " ".join(edited[JS_TABLE].split())
    assert f"class {class_name('Pad', 24, provider=ON_JS)};" in edited[JS_TABLE]
    assert edited[DOC] == "| Pad | ai.onnx(18,19-20,21-22,23,24+); com.microsoft(19+) |  |\n"
    assert DOC in result["registered"][0]["files"]


def test_a_doc_that_was_stale_already_is_left_with_a_note(plan):
    result, edited = plan({**JS_FILES, DOC: "| Pad | ai.onnx(18+) |  |\n"}, providers=["js"])

    [note] = result["registered"][0]["notes"]
    assert DOC not in edited
    assert DOC in note and "Pad as 19+" in note


def test_webgpu_factories_are_called_and_instantiated_for_each_range(plan):
    result, edited = plan(WEBGPU_FILES, "1.18.0", providers=["webgpu"])

    assert labels(result["registered"]) == ["Cast-21", "Cast-23", "Pad-21", "Pad-23"]
    for call in ("VersionedKernelInfo<19, 20>", "VersionedKernelInfo<21, 22>", "KernelInfo<23>"):
        assert f"\n  CHECK(registry->Register(CreateCast{call}(wide)));\n" in edited[WEBGPU_TABLE]
        assert f"\ntemplate KernelCreateInfo CreateCast{call}(bool);\n" in edited[CAST]
    assert "    INFO_VERSIONED(21, 22, Pad),\n    INFO(23, Pad),\n" in edited[WEBGPU_TABLE]


@pytest.mark.parametrize(
    ("path", "old", "new", "reason"),
    [
        (CAST, "(Start).Build", "(Start).Alias(0, 0).Build", "builds another kernel"),
        (CAST, "template KernelCreateInfo CreateCastKernelInfo<19>(bool);", "", "is not defined"),
        (WEBGPU_TABLE, "18>(wide)));\n", "18>(wide)));\n  if (wide)\n", "no plain statement"),
        (
            WEBGPU_TABLE,
            "    INFO(19, Pad),",
            f"BuildKernelCreateInfo<class {class_name('Cast', 19, domain='kMSInternalNHWCDomain')}>,",
            "com.ms.internal.nhwc too",
        ),
    ],
)
def test_a_factory_that_cannot_be_closed_safely_is_left_to_a_person(plan, path, old, new, reason):
    files = {**WEBGPU_FILES, path: WEBGPU_FILES[path].replace(old, new)}

    result, edited = plan(files, providers=["webgpu"])

    assert labels(result["manual"]) == ["Cast-21"]
    assert reason in result["manual"][0]["reason"]
    assert CAST not in edited


def test_a_builder_with_a_fixed_version_is_left_to_a_person(plan):
    builder = 'auto info = KernelDefBuilder().SetName("Flatten").SinceVersion(13).Build();\n'
    files = {**WEBGPU_FILES, f"{WEBGPU}/flatten.cc": builder}

    [left] = plan(files, providers=["webgpu"])[0]["manual"]

    assert (left["name"], left["file"], left["line"]) == ("Flatten", f"{WEBGPU}/flatten.cc", 1)


def test_the_config_names_the_providers_of_the_whole_job(runtime):
    checkout = runtime({**cpu_kernels(Pad=19), **JS_FILES, "pipelines.toml": 'kernels = ["CPU", "js"]\n'})

    registered = checkout.run("1.16.0", "--json").json["kernels"]["registered"]

    assert [op["provider"] for op in registered] == ["cpu", "js"]


@pytest.mark.parametrize(
    ("value", "message"),
    [('["cpu", "webgl"]', "Did you mean 'webgpu'?"), ('"cpu"', "write true, false or a list of providers")],
)
def test_a_wrong_choice_in_the_config_is_found_before_anything_changes(runtime, value, message):
    checkout = runtime({**cpu_kernels(Pad=19), "pipelines.toml": f"kernels = {value}\n"})

    error = " ".join(checkout.run("1.16.0", "--no-kernels", expect=2).stderr.split())

    assert message in error
    assert "pipelines.toml: kernels:" in error
    assert checkout.git("branch", "--list", "integrate/*") == ""
