"""Which regions of conflict are settled, and how. A `;` stands for a line end."""

import pytest

from orchestrator.bump.patches.conflicts import FileConflict
from orchestrator.bump.patches.languages import CMAKE, CPP
from orchestrator.bump.patches.model import Choice, Rule
from orchestrator.bump.patches.moves import gained_places, names_found, own_names
from orchestrator.bump.patches.regions import (
    Region,
    Sides,
    split_at_markers,
    with_line_numbers,
    with_true_ending,
)

BUILD, SOURCE, SCRIPT = "CMakeLists.txt", "onnx/checker.cc", "onnx/helper.py"


def text(lines):
    return lines.replace(";", "\n").encode()


def conflict(path, base, onnx, patched, after=""):
    """`after` is what onnx has below the region, and the patch's file lacks."""
    sides = Sides(text(base), text(onnx + after), text(patched))
    return FileConflict(path, sides, (Region.of(text(base), text(onnx), text(patched)), text(after)))


def settled(found):
    left, regions = found.settle()
    return [region.rule for region in regions], left.marked


@pytest.mark.parametrize(
    ("path", "base", "onnx", "patched", "result"),
    [
        (BUILD, "a(1);b(1);", "a(2);b(1);", "a(1);b(2);", "a(2);b(2);"),
        (BUILD, "a(1)\r;b(1)\r;", "a(2)\r;b(1)\r;", "a(1)\r;b(2)\r;", "a(2)\r;b(2)\r;"),
        (BUILD, "", "option(A_A OFF);", "option(B_B OFF);", "option(A_A OFF);option(B_B OFF);"),
        (SOURCE, "", "#include <map>;", "#include <set>;", "#include <map>;#include <set>;"),
        # An insertion stays out of the block that the other side opens or closes.
        (BUILD, "", "if(X);", "ours();", "ours();if(X);"),
        (BUILD, "", "endif();", "ours();", "endif();ours();"),
        (SOURCE, "", "theirs();", "#endif;", "#endif;theirs();"),
        (SCRIPT, "", "def theirs():;    pass;", "    ours();", "    ours();def theirs():;    pass;"),
        # Both delete one line, or make one edit.
        (BUILD, "/wd1;/wd2;", "/wd0;/wd1;", "", "/wd0;"),
        (BUILD, "a(1);m();b(1);", "a(2);m();b(1);", "a(2);m();b(2);", "a(2);m();b(2);"),
        # An edit follows the other side's new indentation.
        (
            BUILD,
            "add(one two);",
            "add(one two 3);",
            "if(X);  add(one two);endif();",
            "if(X);  add(one two 3);endif();",
        ),
        (SOURCE, "  f(1);", "    f(1);", "  f(2);", "    f(2);"),
        # The last line has no line end.
        (BUILD, "a()", "a();b()", "a();c()", "a();b();c()"),
    ],
)
def test_edits_of_different_lines_are_both_kept(path, base, onnx, patched, result):
    assert settled(conflict(path, base, onnx, patched)) == ([Rule.KEEP_BOTH], text(result))


@pytest.mark.parametrize(
    ("base", "onnx", "patched"),
    [
        ("static void f(;", "ONNX_API void f(;", "void f(;"),
        ("explicit Once(;", '// not "explicit";Once( // NOSONAR;', "Once(;"),
        ("one();two();three();", "", "one();three();"),
    ],
)
def test_onnx_wins_where_it_removed_what_the_patch_removes(base, onnx, patched):
    assert settled(conflict(SOURCE, base, onnx, patched)) == ([Rule.TAKE_ONNX], text(onnx))


@pytest.mark.parametrize(
    ("path", "base", "onnx", "patched"),
    [
        pytest.param(BUILD, "set(A 1);", "set(A 2);", "set(A 3);", id="one line"),
        pytest.param(BUILD, "a();b();", "", "a();ours();b();", id="inserts among deleted lines"),
        pytest.param(BUILD, "a();b();", "a();new();b();", "", id="deletes around a new line"),
        pytest.param(BUILD, "glob(x);", "other();", "if(X);glob(x);endif();", id="wraps deleted lines"),
        pytest.param(BUILD, "glob(x);", "", "if(X);glob(x);", id="opens a wrapper"),
        pytest.param(BUILD, "glob(x);", "", "glob(x);endif();", id="closes a wrapper"),
        pytest.param(SOURCE, "f();", "", "#pragma push;f();#pragma pop;", id="a wrapper of another kind"),
        pytest.param(BUILD, "if(MSVC);", "if(APPLE OR IOS);", "if(MSVC);ours();", id="another block"),
        pytest.param(BUILD, "", "if(X);", "if(Y);", id="both open a block"),
        pytest.param(BUILD, "", 'option(A "One" ON);', 'option(A "Other" OFF);', id="one option twice"),
        pytest.param(SOURCE, "", "#include <map>;#include <set>;", "#include <set>;", id="one include twice"),
        pytest.param(SOURCE, "", "size_t limit = 1;", "int limit = 1;", id="one name twice"),
        pytest.param(SCRIPT, "A, B,;C;", "A, B,;C,;New;", "A, New, B,;C;", id="one entry twice"),
        pytest.param(SCRIPT, "", "use_the_cache();", "use_the_caches();", id="nearly one line twice"),
        pytest.param(SOURCE, "", "{},;", "shapes,;", id="one argument twice"),
        pytest.param(SOURCE, "", "// Legacy;.Attr(x, y);", "// Legacy;.Attr(;x);", id="one comment twice"),
        pytest.param(
            SOURCE,
            "check(graph, shape);",
            "check(graph, shape, 1);",
            "check(graph, shapes);other();check(graph, shape);",
            id="copies a changed line",
        ),
        pytest.param(SOURCE, "int n = 1;", "int size = 1;", "int n = 1;use(n);", id="uses a renamed name"),
        pytest.param(SOURCE, "int n = 1;", "int n = 1;use(n);", "int size = 1;", id="renames a used name"),
        pytest.param(SCRIPT, "a();", "try:;  a();", "a();ours();", id="indentation has meaning"),
        pytest.param(BUILD, "a();", "a()\r;", "a();ours();", id="other line ends"),
        pytest.param(SOURCE, "static void f(;", "static int f(;", "void f(;", id="onnx keeps the word"),
        pytest.param(SOURCE, "static void f();", "", "void f();", id="onnx deletes what is kept"),
        pytest.param(SOURCE, "static void f();", "namespace {;void  f();", "void f();", id="hidden anew"),
        pytest.param(SOURCE, ".Deprecate();", ".Deprecated();", "", id="onnx renames what is deleted"),
        pytest.param(SOURCE, "if (!ok) x();", "if (!ok) y();", "if (ok) x();", id="onnx keeps the sign"),
        pytest.param(SOURCE, "f(a, b);", "f(a, b, c);", "f(b, a);", id="reorders words"),
    ],
)
def test_a_doubtful_region_is_left(path, base, onnx, patched):
    rules, marked = settled(conflict(path, base, onnx, patched))

    assert rules == [] and marked.startswith(b"<<<<<<< ")


def test_lines_that_moved_within_the_file_are_left_and_found():
    found = conflict(BUILD, "a();/wd4244 # why;", "", "a();", after="b();  /wd4244 # other words;")

    assert settled(found)[0] == []
    assert [*map(str, found.moved_to(found.regions[0]))] == [f"{BUILD}:2"]


@pytest.mark.parametrize(("entries", "rules"), [("add(ops A);", []), ("add(ops A);" * 3, [Rule.KEEP_BOTH])])
def test_both_sides_may_add_to_a_list_of_like_statements(entries, rules):
    region = Region.of(b"", b"add(ops B)\n", b"add(ops C)\n")
    sides = Sides(*(text(entries) + b"".join(side) for side in (region.base, region.onnx, region.patched)))

    assert settled(FileConflict(BUILD, sides, (text(entries), region)))[0] == rules


def test_a_line_that_onnx_has_taken_over_elsewhere_is_not_added_twice():
    assert settled(conflict(SOURCE, "", "f();", "#include <set>;", after="#include <set>;"))[0] == []


def test_a_move_to_another_file_needs_one_more_of_the_line_there():
    files = {"same.cc": (b"f(a, b)", b"\nf(a, b)"), "more.cc": (b"", b"// f(a, b)\ngf(a, b)\nf(a,\n  b)")}

    assert [*map(str, gained_places([b"f(a, b)"], files, CPP))] == ["more.cc:3"]


@pytest.mark.parametrize(
    ("base", "onnx", "patched", "both"),
    [
        ("a;x(1);z;", "a;x(2);z;", "a;x(3);z;", "a;x(2);x(3);z;"),
        ("int n;", "int size;", "int n;use(n);", "int size;use(n);"),
        ("old();", "new_one();", "if(X);old();endif();", "new_one();if(X);old();endif();"),
    ],
)
def test_each_choice(base, onnx, patched, both):
    found = conflict(BUILD, base, onnx, patched)

    assert [found.resolved(choice) for choice in Choice] == [text(onnx), text(patched), text(both)]


def test_onnxs_side_gets_back_the_header_that_it_needs():
    includes = "#include <filesystem>;#include <map>;#include <set>;"
    base, onnx, patched = "std::filesystem::u8path(p);", "std::filesystem::path(p);", "std::open(p);"
    sides = Sides(text(includes + base), text(includes + onnx), text(f"#include <map>;{patched}"))
    found = FileConflict(
        SOURCE, sides, (text("#include <map>;"), Region.of(*map(text, (base, onnx, patched))))
    )

    assert found.resolved(Choice.ONNX) == text(f"#include <filesystem>;#include <map>;{onnx}")
    assert found.resolved(Choice.PATCH) == sides.patched


def test_markers_are_read_without_changing_the_file():
    sides = Sides(b"Title\n=======\nold", b"Title\n=======\nnew", b"ours\nTitle\n=======\nmine\n")
    marked = b"ours\n<<<<<<<<< a\nTitle\n=======\nnew\n||||||||| b\nold\n=========\nmine\n>>>>>>>>> c\n"

    parts = with_line_numbers(with_true_ending(split_at_markers(marked, 9), sides), sides.onnx)

    assert parts == (b"ours\n", Region((b"old",), (b"Title\n", b"=======\n", b"new"), (b"mine\n",), line=1))


def test_only_names_that_can_be_onnxs_own_are_looked_for():
    assert own_names([b"std::string_view myName(int) // old_name\n"], CPP) == {b"myName"}
    names = own_names([b'set(ONNX_SRCS "${ONNX_ROOT}/a b" ${CMAKE_C_FLAGS} CACHE "No not_this")\n'], CMAKE)
    assert names == {b"ONNX_SRCS", b"ONNX_ROOT"}
    assert names_found(names, [b"use(${ONNX_ROOT} MY_ONNX_SRCS) # ONNX_SRCS"], CMAKE) == {b"ONNX_ROOT"}
