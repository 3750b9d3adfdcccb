"""Short logs in each tool's format, and what they must be read as: (test, category) pairs."""

from io import BytesIO

from orchestrator.triage.reading import read_log

STAMP = "2026-06-03T17:21:40.1184205Z "
NO_KERNEL = "Could not find an implementation for Gelu(20) node with name ''"


def read(log, **options):
    return read_log(BytesIO(log if isinstance(log, bytes) else log.encode()), "build.log", **options)


def found(log):
    return [(failure.test, failure.category) for failure in read(log)]


def azure_step(log, code=1):
    ending = [f"##[error]Bash exited with code '{code}'."] if code else []
    lines = ["##[section]Starting: Test", *log.splitlines(), *ending, "##[section]Finishing: Test"]
    return "".join(f"{STAMP}{line}\n" for line in lines)


def github_step(log, code=1, script="./run.sh"):
    header = [f"##[group]Run {script}", script, "shell: /usr/bin/bash -e {0}", "##[endgroup]"]
    ending = [f"##[error]Process completed with exit code {code}."] if code else []
    return "".join(f"{STAMP}{line}\n" for line in (*header, *log.splitlines(), *ending))


JOB_END = f"{STAMP}Post job cleanup.\n{STAMP}Cleaning up orphan processes\n"


def gtest(name, *lines):
    return "\n".join(
        [f"[ RUN      ] {name}", "checkers.cc:5: Failure", *lines, f"[  FAILED  ] {name} (1 ms)\n"]
    )


def pytest_section(name, *lines):
    marked = "".join(f"E   {line}\n" for line in lines)
    return f"____ OnnxBackendNodeModelTest.{name} ____\n    raise Timeout('quoted source')\n{marked}"


def unittest_section(name, *lines, frame="run()"):
    head = f"{'=' * 70}\nERROR: {name} (__main__.OnnxBackendNodeModelTest.{name})\n{'-' * 70}\n"
    return f'{head}Traceback (most recent call last):\n  File "runner.py", line 3, in run\n    {frame}\n' + (
        "\n".join(lines) + "\n\n"
    )


def mocha(name, *lines):
    message = "\n".join(lines)
    title = f"  1) ONNX node tests\n       opset21/{name}\n         case0:\n"
    return f"  3 passing (2ms)\n  1 failing\n\n{title}     {message}\n      at check (runner.js:4:1)\n"


def cmake_download(*lines):
    return "\n".join(
        [
            "[1/9] Performing download step (download, verify and extract) for 'onnx-populate'",
            *lines,
            "ninja: build stopped: subcommand failed.",
            "CMake Error at FetchContent.cmake:1616 (message):",
            "  Build step for onnx failed: 1",
            "-- Configuring incomplete, errors occurred!",
        ]
    )


EACH_FAILED = "CMake Error at download-onnx-populate.cmake:170 (message):\n  Each download failed!\n"
NO_VERSION = (
    "ERROR: Could not find a version that satisfies the requirement onnx==1.30.0 (from versions: {})\n"
    "ERROR: No matching distribution found for onnx==1.30.0"
)
RETRY = "WARNING: Retrying (Retry(total={})) after connection broken by 'ConnectionResetError(104)': /onnx/\n"
DEEP_EQUAL = (
    "AssertionError [ERR_ASSERTION]: Expected values to be strictly deep-equal:\n+ actual - expected\n"
)

FAILED_TESTS = {
    "gtest, Linux": (
        gtest("MathOpTest.Add", "The difference between a and b is 0.5, which exceeds tolerance, where")
        + "[  FAILED  ] 1 test, listed below:\n[  FAILED  ] MathOpTest.Add\n",
        [("MathOpTest.Add", "numeric-mismatch")],
    ),
    "gtest, Windows": (
        "[ RUN      ] Loop.Big\nunknown file: error: SEH exception with code 0xc0000005 thrown in the test.\n"
        "[  FAILED  ] Loop.Big (0 ms)\n[ RUN      ] Load.Model\nD:\\a\\load.cc(116): error: Value of: ok\n"
        "[  FAILED  ] Load.Model (0 ms)",
        [("Loop.Big", "crash"), ("Load.Model", "unknown")],
    ),
    "gtest, model tests": (
        gtest("ModelTests/ModelTest.Run/cpu__models_opset17_test_stft", "shape mismatch, expect {1} got {2}"),
        [("test_stft", "shape-mismatch")],
    ),
    "gtest, only the summary is left": ("[  FAILED  ] MathOpTest.Sub", [("MathOpTest.Sub", "unknown")]),
    "gtest, the log just ends": ("[ RUN      ] Loop.Deep\nloading", [("Loop.Deep", "crash")]),
    "gtest, abort": (
        "[ RUN      ] Loop.Deep\nterminate called after throwing an instance of 'x'\nAborted (core dumped)",
        [("Loop.Deep", "crash")],
    ),
    "ctest, interleaved": (
        "    Start 1: all\n    Start 2: lib\n1: [ RUN      ] Loop.Forever\n2: [ RUN      ] Api.Fine\n"
        "2: [       OK ] Api.Fine (0 ms)\n1/2 Test #2: lib .....   Passed    0.1 sec\n"
        "2/2 Test #1: all .....***Timeout 60.0 sec\n50% tests passed, 1 tests failed out of 2\n"
        "The following tests FAILED:\n\t  1 - all (Timeout)",
        [("Loop.Forever", "timeout")],
    ),
    "ctest, output on failure": (
        "    Start 1: all\n1/2 Test #1: all .....***Exception: SegFault  0.1 sec\n[ RUN      ] Scan.Deep\n\n"
        "    Start 2: exports\n2/2 Test #2: exports .....***Failed    0.0 sec\nchecking\n"
        "0% tests passed, 2 tests failed out of 2",
        [("Scan.Deep", "crash"), ("exports", "unknown")],
    ),
    "ctest, a Windows exit code": (
        "1: [ RUN      ] Scan.Deep\n1/1 Test #1: all .....Exit code 0xc0000409\n***Exception:  4.2 sec",
        [("Scan.Deep", "crash")],
    ),
    "onnx_test_runner": (
        f"[E:onnxruntime:Default, testcase_request.cc:47 Setup] Model gelu failed to load:{NO_KERNEL}\n"
        "[E:onnxruntime:Default, dataitem_request.cc:32 Run] resize:data count mismatch, expect 3, got 4\n"
        "[E:onnxruntime:Default, runner.cc:485 Run] Test mm failed:Could not find an implementation for "
        "the node Gemm(6)\nFailed Test Cases:resize of opset13, abs of opset13\n"
        "test resize failed, please fix it",
        [
            ("test_gelu", "missing-kernel"),
            ("test_resize", "test-data"),
            ("test_mm", "missing-kernel"),
            ("test_abs", "unknown"),
        ],
    ),
    "pytest, a shape under the words of a tolerance": (
        pytest_section(
            "test_stft_cpu", "Not equal to tolerance rtol=0.001, atol=0", "(shapes (1,), (2,) mismatch)"
        )
        + "=== short test summary info ===\nFAILED a.py::OnnxBackendNodeModelTest::test_stft_cpu - Asser...",
        [("test_stft", "shape-mismatch")],
    ),
    "pytest, a shape with the numbers of a difference": (
        pytest_section("test_pad_cuda", "Output 0 has incorrect shape", "Mismatched elements: 1 / 3 (33.3%)"),
        [("test_pad", "shape-mismatch")],
    ),
    "pytest, an old op at a new opset": (
        pytest_section("test_abs_cpu", "Error No Op registered for Abs with domain_version of 29"),
        [("test_abs", "unsupported-opset")],
    ),
    "pytest, a dead worker": (
        "____ test_api.py ____\nworker 'gw0' crashed while running 'test_api.py::TestApi::test_run'",
        [("test_run", "crash")],
    ),
    "pytest, a fatal error": (
        'Fatal Python error: Segmentation fault\n\nCurrent thread 0x7f:\n  File "a.py", line 5 in test_run',
        [("test_run", "crash")],
    ),
    "pytest, the timer's thread": (
        '+++ Timeout +++\n  File "a.py", line 4, in test_wait\n    sleep(20)\n+++ Timeout +++',
        [("test_wait", "timeout")],
    ),
    "pytest, collection": (
        "____ ERROR collecting test_a.py ____\nE   ModuleNotFoundError: No module named 'onnx.mapping'\n"
        "=== short test summary info ===\nERROR test_a.py",
        [(None, "dependency")],
    ),
    "unittest": (
        unittest_section("test_gelu_tanh_1_cpu", f"NotImplemented: {NO_KERNEL}")
        + unittest_section(
            "test_resize_cpu", "IndexError: list index out of range", frame="_load_proto(file)"
        )
        + unittest_section("test_abs_cpu", "IndexError: list index out of range"),
        [("test_gelu_tanh_1", "missing-kernel"), ("test_resize", "test-data"), ("test_abs", "unknown")],
    ),
    "mocha, dims": (
        mocha("test_pad", DEEP_EQUAL, "  [", "+   9", "-   10", "  ]"),
        [("test_pad", "shape-mismatch")],
    ),
    "mocha, integer data": (
        mocha("test_argmax", DEEP_EQUAL, "  Int32Array(1) [", "+   9", "-   10", "  ]"),
        [("test_argmax", "numeric-mismatch")],
    ),
    "mocha, TAP": (
        "not ok 1 API waits\n  Timeout of 20ms exceeded.\nok 2 API runs",
        [("API waits", "timeout")],
    ),
    "xunit": (
        '[xUnit.net 00:00:41.07]     Tests.Models(opsetDir: "opset20", modelName: "test_gelu") [FAIL]\n'
        '  Failed Tests.Models(opsetDir: "opset20", modelName: "test_gelu") [< 1 ms]\n  Error Message:\n'
        "   Assert.Equal() Failure: Collections differ\nExpected: [0, 0.5]\nActual:   [0, 0.7]\n"
        "The active test run was aborted. Reason: Test host process crashed\n"
        "The test running when the crash occurred:\nTests.Dispose",
        [("test_gelu", "numeric-mismatch"), ("Tests.Dispose", "crash")],
    ),
    "Gradle": (
        f"ai.onnxruntime.InferenceTest > load() FAILED\n"
        f"    OrtException: {NO_KERNEL}\n        at a.b(C.java:4)\n"
        "> Task :test FAILED\n* What went wrong:\nExecution failed for task ':test'.\nBUILD FAILED in 3s",
        [("InferenceTest.load", "missing-kernel")],
    ),
    "Surefire": (
        "[ERROR] Tests run: 3, Failures: 1, Errors: 1, Skipped: 0, Time elapsed: 1 s <<< FAILURE! "
        "-- in a.RunTest\n"
        f"[ERROR] a.RunTest.loads -- Time elapsed: 0.1 s <<< ERROR!\nOrtException: {NO_KERNEL}\n"
        "\tat a.b(C.java:4)\n"
        "[ERROR] closes  Time elapsed: 0.1 s  <<< FAILURE!\njava.lang.AssertionError\n"
        "opens(a.OldTest)  Time elapsed: 0.1 sec  <<< FAILURE!\njava.lang.AssertionError\n"
        "[INFO] BUILD FAILURE",
        [("RunTest.loads", "missing-kernel"), ("RunTest.closes", "unknown"), ("OldTest.opens", "unknown")],
    ),
    "jest": (
        "FAIL ./run.test.ts\n  \u25cf Console\n\n    console.log\n  \u25cf session \u203a runs\n\n"
        f"    {NO_KERNEL}\n\n    > 4 | run()\n  \u25cf Test suite failed to run\n\n"
        "    Cannot find module 'ort'",
        [("session runs", "missing-kernel"), (None, "dependency")],
    ),
    "Vitest": (
        f" FAIL  a.test.ts > session > runs\nError: {NO_KERNEL}",
        [("session runs", "missing-kernel")],
    ),
    "Node's runner": (
        "> node --test --test-reporter=spec test/\n\n\u2716 runs (2.5ms)\n  AssertionError: 1 == 2",
        [("runs", "unknown")],
    ),
    "go test": (
        f"--- FAIL: TestRun (0.00s)\n    a_test.go:9: {NO_KERNEL}\nFAIL",
        [("TestRun", "missing-kernel")],
    ),
    "cargo test": (
        f"---- run::gelu stdout ----\nthread 'run::gelu' panicked at a.rs:1:2:\n{NO_KERNEL}\n\nfailures:\n"
        "test result: FAILED. 0 passed; 1 failed",
        [("run::gelu", "missing-kernel")],
    ),
    "mocha, a suite without a title": (
        "  1 failing\n\n  1)\n       waits:\n     Error: no",
        [("waits", "unknown")],
    ),
    "pytest, a doctest in a page": (
        "____ [doctest] api.md ____\n003 >>> 1\nExpected:\n    2\nFAILED docs/api.md::api.md",
        [("api.md", "unknown")],
    ),
    "pytest, a summary with times": (
        "FAILED [0.2s] a.py::A::test_run - KeyError: 1",
        [("test_run", "unknown")],
    ),
    "unittest, colours spelled out": (
        f"{'=' * 70}\n^[[31mFAIL^[[0m^[[1;31m: test_run (a.A.test_run)^[[0m",
        [("test_run", "unknown")],
    ),
    "lit": (
        "FAIL: Frontend :: onnx/gelu.mlir (3 of 9)\ngelu.mlir:3:8: error: failed to legalize operation "
        "'onnx.Gelu'\n********************",
        [("onnx/gelu.mlir", "missing-kernel")],
    ),
}

# Each is one failure with no test: its log, its category, and whether it is transient.
FAILED_TOOLS = {
    "gcc": (
        "FAILED: a.cc.o\n"
        "/src/a.cc:4:23: error: \u2018class onnx::OpSchema\u2019 has no member named \u2018Body\u2019\n"
        "/src/a.cc:9:1: error: expected \u2018;\u2019\nninja: build stopped: subcommand failed.",
        "build-error",
        False,
    ),
    "clang, in templates": (
        "/usr/include/c++/12/bits/ops.h:45:23: error: invalid operands\n"
        "/usr/include/c++/12/bits/heap.h:2:4: error: no matching function\n2 errors generated.",
        "build-error",
        False,
    ),
    "MSVC": (
        "  3>D:\\a.cc(41,23): error C2039: 'Body': is not a member of 'onnx::OpSchema' [D:\\g.vcxproj]\n"
        "Build FAILED.\n  D:\\a.cc(41,23): error C2039: 'Body': is not a member of 'onnx::OpSchema'",
        "build-error",
        False,
    ),
    "link.exe": (
        'a.obj : error LNK2019: unresolved external symbol "f"\nt.exe : fatal error LNK1120: 1 unresolved',
        "build-error",
        False,
    ),
    "ld": (
        "a.cc:(.text+0x5): undefined reference to `f()'\ncollect2: error: ld returned 1 exit",
        "build-error",
        False,
    ),
    "an error that names the network": (
        "a.cc:1:1: error: 'ECONNRESET' was not declared",
        "build-error",
        False,
    ),
    "a full disk": (
        "a.cc : fatal error C1085: Cannot write file: 'a.obj': No space left on device\n"
        "LINK : fatal error LNK1181: cannot open input file 'a.obj'",
        "infrastructure",
        True,
    ),
    "Maven": (
        "[ERROR] /src/A.java:[4,2] cannot find symbol\n  symbol: class Map\n[INFO] BUILD FAILURE\n"
        "[ERROR] Failed to execute goal a:compiler:3:compile on project a: Compilation failure",
        "build-error",
        False,
    ),
    "rustc": (
        "error[E0425]: no value `x`\n --> src/a.rs:1:2\n\nerror: could not compile `a`",
        "build-error",
        False,
    ),
    "no memory": ("c++: fatal error: Killed signal terminated program cc1plus", "infrastructure", False),
    "CMake, hash": (cmake_download("  does not match expected value", EACH_FAILED), "dependency", False),
    "CMake, patch": (cmake_download("Hunk #1 FAILED at 53.", "1 out of 1 hunk FAILED"), "dependency", False),
    "CMake, 404": (cmake_download(EACH_FAILED, "  HTTP/1.1 404 Not Found"), "dependency", False),
    "CMake, 503": (cmake_download(EACH_FAILED, "  HTTP/1.1 503 Service Unavailable"), "infrastructure", True),
    "vcpkg": (
        "Building onnx:x64-windows@1.22.0...\nv1.zip.part: error: download from x had an unexpected hash\n"
        "error: building onnx:x64-windows failed with: BUILD_FAILED\n"
        "CMake Error: CMAKE_C_COMPILER not set, after EnableLanguage",
        "dependency",
        False,
    ),
    "pip, not published": (NO_VERSION.format("1.22.0"), "dependency", False),
    "pip, a dead network": (RETRY.format(0) + NO_VERSION.format("none"), "infrastructure", True),
    "pip, one of two indexes is down": (RETRY.format(0) + NO_VERSION.format("1.22.0"), "dependency", False),
    "pip, answered on a retry": (RETRY.format(4) + NO_VERSION.format("none"), "dependency", False),
    "npm 10": (
        "npm ERR! code ETARGET\nnpm ERR! notarget No matching version found for a@9",
        "dependency",
        False,
    ),
    "npm 11": ("npm error code ECONNRESET\nnpm error network aborted", "infrastructure", True),
    "npm, a refused token": ("npm error code E401", "infrastructure", False),
    "Node, a missing module": (
        "Error: Cannot find module 'onnxruntime-node'\n    at load",
        "dependency",
        False,
    ),
    "NuGet, not published": (
        "a.csproj : error NU1102: Unable to find package Ort with version (>= 9)\n"
        "a.csproj : error NU1102:   - Found 60 version(s)",
        "dependency",
        False,
    ),
    "NuGet, a refused token": (
        "  Response status code does not indicate success: 401 (Unauthorized).\n"
        "a.csproj : error NU1301: Unable to load the service index for source https://feed.example.",
        "infrastructure",
        False,
    ),
    "docker, a limit": ("ERROR: failed to solve: base: 429 Too Many Requests", "infrastructure", True),
    "docker, no such tag": ("Error response from daemon: manifest for a:9 not found", "dependency", False),
    "docker, pip in a build": (
        "".join(f"#9 1.204 {line}\n" for line in NO_VERSION.format("1.22.0").splitlines())
        + 'ERROR: failed to solve: process "pip install" did not complete successfully: exit code: 1',
        "dependency",
        False,
    ),
    "git": (
        "fatal: unable to access 'https://git.example/': Could not resolve host: x",
        "infrastructure",
        True,
    ),
    "Gradle, a download": (
        "* What went wrong:\n> Could not GET 'https://repo.example'. Received status code 502\n* Try:",
        "infrastructure",
        True,
    ),
    "generated documents": (
        "The updated document docs/OperatorKernels.md is different from the checked in version.\n"
        "build [ERROR] - Generated documents have diffs.",
        "stale-docs",
        False,
    ),
    "a script": (
        f'Traceback (most recent call last):\n  File "a.py", line 1\n    load()\nNotImplemented: {NO_KERNEL}',
        "missing-kernel",
        False,
    ),
    "a lost agent": ("##[error]We stopped hearing from agent pool-7.", "infrastructure", True),
    "a job's time limit": (
        "##[error]The operation was canceled.\n"
        "##[error]The job running on a ran longer than the maximum time",
        "timeout",
        False,
    ),
}

PASSING = {
    "errors that a test expects": (
        f"[ RUN      ] Load.Fails\n{NO_KERNEL}\na.cc:1:1: error: expected\ncurl: (6) Could not resolve host\n"
        "Segmentation fault\nNo space left on device\n[       OK ] Load.Fails (0 ms)\n[  PASSED  ] 1 test."
    ),
    "a build with warnings": (
        "-- Performing Test HAS_ERROR - Failed\n[1/2] c++ -Werror -c error_code.cc\n"
        "a.cc:1:2: warning: unused variable 'timeout_failed'\nBuild succeeded.\n    0 Error(s)"
    ),
    "pip after a retry": RETRY.format(4) + "Successfully installed onnx-1.22.0",
    "docker after a retry": "Error response from daemon: toomanyrequests\n"
    "Status: Downloaded newer image for a",
    "NuGet after a retry": "  Failed to download package 'A.1' from 'x'.\n  Restored a.csproj (in 3 sec).",
    "a logged exception": "Traceback (most recent call last):\n"
    '  File "a.py"\nValueError: x\nRan 1 test in 0s\nOK',
    "expected failures": (
        "=== XFAILURES ===\n____ test_known ____\nE   NOT_IMPLEMENTED\n=== 1 passed, 1 xfailed in 0.1s ==="
    ),
    "ctest, repeated until it passed": (
        gtest("Pool.Race", "Value of: done") + "100% tests passed, 0 tests failed out of 1"
    ),
    "a script that is only printed": "node -e \"throw new Error('Following "
    "documents are not up-to-date: ')\"",
    "a test whose title quotes the service": "  \u2714 reports that it lost communication with the server",
    "a script that looks for a full disk": 'grep "No space left on device" build.log',
    "Surefire, passed on a rerun": "[ERROR] a.A.b  Time elapsed: 1 s  <<< FAILURE!\n"
    "[WARNING] Tests run: 1, Failures: 0, Errors: 0, Skipped: 0, Flakes: 1\n",
    "nothing": "",
}
