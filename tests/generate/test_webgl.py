import pytest

from tests.generate.sample_runtime import FILES, WEBGL_DOC, WEBGL_RULES, webgl_row

ELU_22 = FILES[WEBGL_DOC].replace(webgl_row("Elu", "6+"), webgl_row("Elu", "6-21", "22+"))


def test_new_versions_split_the_open_cells(runtime):
    project = runtime()
    project.commit({}, onnx="v1.19.0")
    draft = project.draft(WEBGL_DOC)
    old, new = (webgl_row("Transpose", "1-12", "13-20", *it) for it in (["21+"], ["21-22", "23", "24+"]))
    assert (draft.text, draft.note) == (ELU_22.replace(old, new), "2 rows changed")


def test_persons_new_rule_and_heading_are_followed(runtime):
    project = runtime()
    project.edit(WEBGL_RULES, "'11', pad", "'11-12', pad")
    project.edit(WEBGL_DOC, "Support Table", "of WebGL")
    expected = project.read(WEBGL_DOC).replace(webgl_row("Pad", "2-10"), webgl_row("Pad", "2-10", "11-12"))
    assert project.draft(WEBGL_DOC).text == expected


def test_table_follows_when_onnx_moves_again(runtime):
    project = runtime()
    project.commit({}, onnx="v1.19.0")
    project.write_drafts()
    project.commit({}, onnx="v1.17.0")
    assert project.draft(WEBGL_DOC).text == ELU_22


def test_bump_that_was_merged_without_the_table_is_caught_up(runtime):
    project = runtime()
    project.commit({}, onnx="v1.17.0")
    project.git("push", "-q")
    assert project.draft(WEBGL_DOC).text == ELU_22


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({WEBGL_DOC: FILES[WEBGL_DOC].replace("#Cast) |  |", "#Cast) | soon |")}, "(line 5 differs)"),
        ({WEBGL_RULES: FILES[WEBGL_RULES].replace("'6+', elu", "SINCE, elu")}, "not every resolve rule"),
        ({WEBGL_RULES: None}, f"the checkout has no {WEBGL_RULES}"),
    ],
)
def test_table_that_would_be_a_guess_is_not_written(runtime, files, reason):
    project = runtime()
    project.commit(files, onnx="v1.17.0")
    file = project.drafts()[WEBGL_DOC]
    assert file.content is None
    assert reason in file.draft.left[0]
