"""`pipelines.toml` as people save it."""

import codecs
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.config import load_config
from orchestrator.errors import UsageError
from orchestrator.files import shipped_file

CLEAN = """\
poll_seconds = 0.5
[azure]
organization = "https://dev.azure.com/aiinfra"
project = "Lotus"
[github]
repository = "microsoft/onnxruntime"
[[pipeline]]
name = "Paquet é"
parameters = { cpu = true, count = 2, kind = "dev" }
[[pipeline]]
name = "Tests"
after = "Paquet é"
"""


def load(content):
    path = Path("pipelines.toml")
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_config(path)


def complaint(content):
    with pytest.raises(UsageError) as raised:
        load(content)
    return str(raised.value)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", " \t\n"),
        CLEAN.replace('= "', '= " ').replace(' dev"', 'dev"').replace("Paquet é", "Paquet  é "),
        CLEAN.replace("microsoft/onnxruntime", "https://github.com/microsoft/onnxruntime.git"),
        *(
            CLEAN.replace("https://dev.azure.com/aiinfra", organization)
            for organization in (
                "aiinfra", "https://aiinfra.visualstudio.com/", "aiinfra.visualstudio.com/DefaultCollection",
                "dev.azure.com/aiinfra/", "https://dev.azure.com/aiinfra/Lotus", "https://aiinfra@dev.azure.com/aiinfra",
            )
        ),
    ],
)  # fmt: skip
def test_config_reads_the_same_in_every_encoding(saved):
    assert load(saved) == load(CLEAN)


def test_parameters_keep_their_types():
    assert repr(load(CLEAN).pipelines[0].parameters) == "{'cpu': True, 'count': 2, 'kind': 'dev'}"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("poll_seconds", "pol_seconds", "Did you mean 'poll_seconds'?"),
        ("organization", "organisation", "Did you mean 'organization'?"),
        ("after", "afetr", "'pipeline[2].afetr'. Did you mean 'after'?"),
        ("[[pipeline]]", "[[pipelines]]", "Did you mean 'pipeline'?"),
        ('project = "Lotus"', "", "'azure.project' is missing"),
        ('project = "Lotus"', 'project = "Lotus"\nmax_requeues = 1', "Move 'max_requeues' to the top"),
        ('project = "Lotus"', 'project = "Lotus"\ntoken = "hunter2hunter2"', "Tokens never go in this file"),
        ("0.5", "0", "poll_seconds: Input should be greater than 0"),
        ("0.5", "nan", "poll_seconds"),
        ("0.5", "true", "poll_seconds"),
        ("https://dev.azure.com/aiinfra", "aiinfra.", "its name in ASCII letters, digits and hyphens"),
        ("https://dev.azure.com/aiinfra", "http://builds.example/org", "only to https or loopback"),
        ("https://dev.azure.com/aiinfra", "http://127.0.0.1.example/org", "only to https or loopback"),
        (
            "https://dev.azure.com/aiinfra",
            "https://me:hunter2hunter2@builds.example",
            "must not hold a user name",
        ),
        ("microsoft/onnxruntime", "onnxruntime", "owner/name"),
        ('name = "Tests"', 'name = "PAQUET É"', "two pipelines are named"),
        ('after = "Paquet é"', 'after = "Paquet"', "Did you mean 'Paquet é'?"),
        ('after = "Paquet é"', 'after = "tests"', "cycle"),
        ('after = "Paquet é"', 'command = "make"\nid = 3', "'id' does not apply"),
        ('"Lotus"', "\u201cLotus\u201d", "curly quote"),
        ("poll_seconds = 0.5", "```toml", "code fence"),
        ('after = "Paquet é"', r'command = "C:\Users\me\test.bat"', "single quotes"),
        ("poll_seconds = 0.5", "x = " + "[" * 5000 + "]" * 5000, "more than 20 levels"),
        ("poll_seconds = 0.5", "#" * 2**20, "larger than the limit of 1 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_with_its_fix(old, new, words):
    said = complaint(CLEAN.replace(old, new))

    assert words in said
    assert "hunter2" not in said


def test_a_hosted_pipeline_needs_the_azure_table():
    assert "no [azure] table" in complaint('[[pipeline]]\nname = "Linux"')


def test_the_shipped_file_sends_no_parameters():
    config = load_config(shipped_file("pipelines.toml"))

    assert len(config.pipelines) > 10
    assert not any(pipeline.parameters for pipeline in config.pipelines)


@given(st.integers(0, len(CLEAN)), st.integers(0, 12), st.binary(max_size=12))
def test_a_damaged_config_loads_or_gives_a_clear_error(start, length, junk):
    clean = CLEAN.encode()
    try:
        assert load(clean[:start] + junk + clean[start + length :]).poll_seconds > 0
    except UsageError as error:
        assert "pipelines.toml" in error.cause
