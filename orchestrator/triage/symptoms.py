"""Ordered rules that give a text its category. The first that matches wins."""

import re
from dataclasses import dataclass, replace
from functools import cache

from orchestrator.failure_kinds import Category

WRONG_OUTPUT = (Category.NUMERIC_MISMATCH, Category.SHAPE_MISMATCH)
ABOUT_A_MODEL = (*WRONG_OUTPUT, Category.MISSING_KERNEL, Category.UNSUPPORTED_OPSET, Category.TEST_DATA)


@dataclass(frozen=True, slots=True)
class Symptom:
    rule: str
    category: Category
    transient: bool = False
    subject: str = ""
    """What it is about: an op, an opset, a package, a symbol."""
    message: str = ""

    @property
    def explains(self) -> bool:
        return self.category is not Category.UNKNOWN

    @property
    def is_about_a_model(self) -> bool:
        return self.category in ABOUT_A_MODEL

    def saying(self, message: str, subject: str = "") -> "Symptom":
        return replace(self, message=message, subject=subject or self.subject)


UNEXPLAINED = Symptom("unexplained", Category.UNKNOWN)
EXIT_CODE = Symptom("exit-code", Category.UNKNOWN)
CANCELLED = Symptom("cancelled", Category.UNKNOWN)
WRONG_TYPE = Symptom("wrong-type", Category.UNKNOWN)
NEW_OPSET = Symptom("opset", Category.UNSUPPORTED_OPSET)
NEW_IR = Symptom("ir-version", Category.UNSUPPORTED_OPSET)
INVALID_MODEL = Symptom("invalid-model", Category.UNKNOWN)
NOT_LOWERED = Symptom("not-lowered", Category.MISSING_KERNEL)
NO_KERNEL = Symptom("no-kernel", Category.MISSING_KERNEL)
BAD_DATA = Symptom("test-data", Category.TEST_DATA)
WRONG_SHAPE = Symptom("wrong-shape", Category.SHAPE_MISMATCH)
WRONG_VALUES = Symptom("wrong-values", Category.NUMERIC_MISMATCH)
CRASH = Symptom("crash", Category.CRASH)
REGISTERED_TWICE = Symptom("registered-twice", Category.CRASH)
UNFINISHED = Symptom("unfinished", Category.CRASH)
TIMEOUT = Symptom("timeout", Category.TIMEOUT)
COMPILE_ERROR = Symptom("compile-error", Category.BUILD_ERROR)
LINK_ERROR = Symptom("link-error", Category.BUILD_ERROR)
ONNX_LINK_ERROR = Symptom("onnx-link-error", Category.BUILD_ERROR)
CONFIGURE_ERROR = Symptom("configure-error", Category.BUILD_ERROR)
BUILD_STOPPED = Symptom("build-stopped", Category.BUILD_ERROR)
HASH_MISMATCH = Symptom("hash-mismatch", Category.DEPENDENCY)
PATCH_REJECTED = Symptom("patch-rejected", Category.DEPENDENCY)
NOT_AVAILABLE = Symptom("not-available", Category.DEPENDENCY)
NOT_CACHED = Symptom("not-in-asset-cache", Category.DEPENDENCY)
CONFLICT = Symptom("version-conflict", Category.DEPENDENCY)
NOT_INSTALLED = Symptom("not-installed", Category.DEPENDENCY)
STALE_DOCS = Symptom("stale-docs", Category.STALE_DOCS)
LOST_AGENT = Symptom("lost-agent", Category.INFRASTRUCTURE, transient=True)
NETWORK = Symptom("network", Category.INFRASTRUCTURE, transient=True)
RATE_LIMIT = Symptom("rate-limit", Category.INFRASTRUCTURE, transient=True)
LOCKED = Symptom("package-lock", Category.INFRASTRUCTURE, transient=True)
DISK_FULL = Symptom("disk-full", Category.INFRASTRUCTURE, transient=True)
NO_MEMORY = Symptom("out-of-memory", Category.INFRASTRUCTURE)
DENIED = Symptom("access-denied", Category.INFRASTRUCTURE)
BROKEN_MACHINE = Symptom("broken-machine", Category.INFRASTRUCTURE)

Rules = tuple[tuple[Symptom, str], ...]
"""The first group of a pattern that takes part in the match is the subject."""

DISK_FULL_WORDS = (
    r"[Nn]o space left on device|[Nn]ot enough space on the disk|[Ii]nsufficient disk space|disk full"
    r"|Disk quota exceeded|ENOSPC: "
)
_STATUS = (
    r"(?i:\b(?:HTTP(?:/[\d.]+)?(?: error| status)?|status(?: code)?|response(?: code)?|returned error"
    r"|indicate success|ERROR|(?<!exit )(?<!with )code)[:=]? E?)"
)

NO_OUTSIDE_HOST = re.compile(
    # Port 53 is this machine's resolver, which looks up outside hosts.
    r"(?<![\w.:-])(?:localhost|127\.0\.0\.1|0\.0\.0\.0|::1)(?![\w-]|\.\w|\]?:53\b)"
    r"|(?:ENOTFOUND |resolve host: |host address .|://)(?i:undefined|null|none)(?![\w.@-])|resolve host: \$"
)
"""A server that the job itself started, or a variable that was never set. Another attempt changes neither."""

MACHINE: Rules = (
    (DISK_FULL, DISK_FULL_WORDS),
    (
        NO_MEMORY,
        r"Killed signal terminated program|(?:internal compiler error|unable to execute command): Killed"
        r"|out of heap space|virtual memory exhausted|out of memory allocating|paging file is too small"
        r"|terminated with signal 9|C3859|LNK1102",
    ),
)
DOWNLOAD: Rules = (
    (
        RATE_LIMIT,
        rf"toomanyrequests|(?i:too many requests|rate.limit(?:ed| (?:was |has been )?(?:exceeded|reached))"
        rf"|(?:exceeded|reached|hit) .{{0,30}}rate limit)|{_STATUS}429\b|too many 429 error",
    ),
    (
        DENIED,
        rf"{_STATUS}40[137]\b|\b40[13] \(?(?:Unauthorized|Forbidden|Client Error)|unauthorized: |ENEEDAUTH"
        r"|Authentication failed|could not read Username|(?i:certificate[ _]verify[ _]failed)"
        r"|SSL certificate problem|certificate has expired|x509: ",
    ),
    (NOT_AVAILABLE, rf"{_STATUS}4(?:04|10)\b|\b404 +\(?(?:Not Found|Client Error)|\(404\) Not Found"),
    (
        NETWORK,
        rf"{_STATUS}5(?:0[0234]|2\d)\b(?! (?!for|from|while|when|at|in|on)[a-z]+s\b)|too many 50\d error"
        rf"|\b50[0234]\)?:? +\(?(?:Server Error|Internal Server"
        r"|Bad Gateway|Service (?:Temporarily )?Unavailable|Gateway Time)"
        r"|(?i:connection (?:was )?(?:reset|refused|timed out|aborted|broken)|could(?:n't| not) (?:resolve "
        r"(?:host|proxy|')|connect to)|(?:failed"
        r"|unable) to (?:connect to|resolve host)|network is unreachable"
        r"|temporary failure (?:in name resolution|resolving)|name or service not known|no such host"
        r"|(?:read|operation|connect) timed out|TLS handshake timeout|i/o timeout|timeout was reached"
        r"|forcibly closed by the remote|remote end (?:hung up|closed)|socket hang up|no route to host"
        r"|SSL connect(?:ion)? (?:error|could not))|getaddrinfo"
        r"|nodename nor servname|early EOF|unexpected EOF(?! while (?:looking|parsing))"
        r"|\bE(?:CONNRESET|CONNREFUSED|TIMEDOUT|AI_AGAIN|NOTFOUND|NETUNREACH|SOCKETTIMEDOUT)\b|IncompleteRead"
        r"|(?:Read|Connect)Timeout|NewConnectionError|RemoteDisconnected|UnknownHostException"
        r"|Client\.Timeout exceeded|context deadline exceeded|transfer closed with|Transferred a partial file"
        r"|Empty reply from server|Server returned nothing|Failure when receiving data|SSL_ERROR_SYSCALL"
        r"|remote name could not be resolved|GnuTLS recv error|HttpClient\.Timeout|has timed out after \d+ms"
        r"|HTTP request timed out after|download has timed out|Request timeout: /|Unknown host |bad address '"
        r"|dns error|failed to lookup address|download timed out|Unable to connect to the remote server"
        r"|underlying connection was closed|connection attempt failed because|spurious network error"
        r"|was not closed cleanly|HTTP 000 CONNECTION FAILED|ERR_PNPM_FETCH_50[0234]"
        r"|Mirror sync in progress|Hash Sum mismatch|temporary error \(try again later\)"
        # WinHTTP: a time-out, no such name, no connection, a broken connection, an invalid reply.
        r"|WinHttp\w+ failed with (?:exit )?code (?:12002|12007|12029|1203[01]|12152)"
        r"|0x80072[eE][eEfF][27dDeEfF]",
    ),
)

_MODEL: Rules = (
    (NEW_IR, r"Unsupported model IR version: (\d+)|ir_version (\d+)? ?(?:set )?(?:is )?higher than"),
    (
        NEW_OPSET,
        r"Opset (\d+) is under development|No Op registered for \w+ with domain_version of (\d+)"
        r"|[Uu]nsupported (?:model |ONNX )?opset(?: version)?:? ?(\d+)?|[Oo]pset (?:version )?(\d+) is not "
        r"(?:yet )?supported|cannot resolve operator '\w+' with opsets: ai\.onnx v(\d+)",
    ),
    (NEW_OPSET, r"ValidateOpsetForDomain|only \*guarantees\* support for models"),
    (NOT_LOWERED, r"failed to legalize operation 'onnx\.(\w+?)(?:V\d+)?'"),
    (
        NO_KERNEL,
        r"Could not find an implementation for (?:the node [^\n]*?:?)?(\w+)\(-?\d+\)"
        r"|Failed to find kernel for (?:[\w.]+[.:])?(\w+)|(\w+)(?:\(-?\d+\))? is not a registered function/op"
        r"|Op with name \([^\n]*\) and type \((\w+)\)",
    ),
    (
        NO_KERNEL,
        r"\bNOT_IMPLEMENTED\b|ORT_NOT_IMPLEMENTED|ErrorCode:NotImplemented|Kernel not found"
        r"|Could not find an implementation|No registered execution providers were able to run",
    ),
    (
        BAD_DATA,
        r"input length does not match name list|list index \(\d+\) out of range|data count mismatch"
        r"|illegal input file name|duplicated test data name|parse (?:input )?file [^\n]*failed"
        r"|[Pp]rotobuf parsing failed|ErrorCode:(?:InvalidProtobuf|NoSuchFile)|NO_SUCHFILE|DecodeError"
        r"|Error parsing message|test case dir doesn't exist|Unable to find model|index out of bound$"
        r"|(?:No such file|ENOENT|not find file|open file)[^\n]*(?:\.pb|\.onnx|test_data_set_\d+)\b"
        r"|Model requires \d+ inputs\. Input Feed contains|Can't determine model file name",
    ),
    (
        WRONG_SHAPE,
        r"\(shapes \([^\n]*mismatch\)|has incorrect shape|(?i:shapes? (?:in model file )?mismatch)"
        r"|did not match run output shape"
        r"|(?i:(?:shapes?|dims|dimensions|ranks?) (?:do(?:es)?(?: not|n't) match"
        r"|differ|are not equal))|values for attribute 'shape' do not match|\bSHAPE_MISMATCH\b"
        r"|Expected equality of these values:\n[^\n]*(?i:shape|dims)|assert [^\n]*\.shape =="
        r"|assert \([\d, ]*\) == \([\d, ]*\)|Tuples differ: \([\d, ]*\) != \([\d, ]*\)"
        # Node compares the dims as a plain array of integers, and the data as a typed one.
        r"|(?:deep-equal|deepStrictEqual):?\n(?:.*actual.*expected.*\n)?(?:[-+ ]*\[[-+\s\d,]*\]\n?){1,2}"
        r"|expected \[[\d, ]*\] to deeply equal \[[\d, ]*\]",
    ),
    (WRONG_TYPE, r"type (?:in model file )?mismatch|(?:ACTUAL|DESIRED): +dtype\("),
    (
        WRONG_VALUES,
        r"Not equal to tolerance|Arrays are not (?:almost )?equal|Mismatched elements|location mismatch"
        r"|Tensor-likes are not (?:close|equal)"
        r"|The difference between [^\n]* is |\b(?:cur|f)_(?:expected|actual)\["
        r"|actual\[\d+\] ?=|results? differ|\bRESULT_DIFFERS\b|expected [^\n]{1,40}, got [^\n]{1,40}, diff"
        r"|\d+ of \d+ differ|tensor data should match"
        r"|Expected (?:NaN|infinity)|within \d+ places|within \S+ delta"
        r"|assert [^\n]*(?:\u00b1|approx\(|allclose)|where [^\n]*allclose|to be close to"
        r"|deep-equal:\n[^\0]{0,80}?(?:Int|Uint|Float)\d+Array|array contents differ|arrays first differed"
        r"|Assert\.(?:Equal"
        r"|InRange)\(\) Failure[^\0]*?Expected: +(?:[\w<>\[\]]+ +)?\[?(?:[\u00b7.]{3}, )?-?\d+(?:\.\d|, )"
        r"|expected: ?<-?\d+\.\d[^>]*> but was|Which is: -?(?:\d+\.\d|nan|inf)"
        r"|Expected equality of these values:\n[^\n]*(?:expected|actual|output)\w*\[",
    ),
)
TWICE: Rules = (
    (
        REGISTERED_TWICE,
        r"File already exists in database: (\S+)|Trying to register schema .*already registered",
    ),
)
_PROCESS: Rules = (
    *TWICE,
    (
        CRASH,
        r"SEH exception with code|Segmentation fault|SIG(?:SEGV|ABRT|BUS|ILL|FPE)\b|(?i:access ?violation)"
        r"|crashed while running|Fatal Python error|Windows fatal exception|Sanitizer: |core dumped"
        r"|terminate called|Stack dump:|Subprocess aborted|SEGFAULT",
    ),
    (
        TIMEOUT,
        r"Failed: Timeout|Timeout of \d+ ?ms exceeded|timeout of \d+ ?ms exceeded|TimeoutExpired|^Timeout$"
        r"|TimeoutException|(?:[Tt]est|execution|\(\)) timed out|timed out after \d|Exceeded timeout of"
        r"|^TimeoutError(?!.*Errno)|Reached timeout of",
    ),
    (
        NOT_INSTALLED,
        r"No module named '?([\w-]+(?:\.\w+)*)|cannot import name '\w+' from '([\w-]+(?:\.\w+)*)"
        r"|module '(onnx(?:\.\w+)*)' has no attribute|Cannot find module '([^'\n]+)"
        r"|([\w.+-]+): cannot open shared object file"
        r"|DLL load failed|DllNotFoundException|UnsatisfiedLinkError"
        r"|^ImportError: ",
    ),
    (
        INVALID_MODEL,
        r"This is an invalid model|INVALID_GRAPH|checker\.ValidationError|\[(?:Shape|Type)InferenceError\]"
        r"|Invalid Onnx Model Format|Onnx Model Parsing Failed|Load model from .* failed",
    ),
)
# A test's own words about the network may be what it tests, so only an error that was raised counts.
_RAISED_BY_A_DOWNLOAD = re.compile(
    r"^\s*(?:urllib3?\.|requests\.exceptions\.|http\.client\.|socket\.gaierror|(?:URL|HTTP)Error"
    r"|java\.net\.|System\.Net\.)(?!.*(?:[Rr]efused|indicate success: 500)).*",
    re.MULTILINE,
)
_RAISED_BY_THE_DISK = re.compile(
    r"^\s*(?:OSError|Error: ENOSPC|(?:System\.IO|java\.io)\.IOException).*", re.M
)
_LOADING_TEST_DATA = re.compile(r"_load_proto|graph\.(?:in|out)put\[|len\(outputs\), len\(ref_outputs\)")
_COUNTS_DIFFER = re.compile(r"^\s*IndexError.*|Items are not equal:\n ACTUAL: \d+\n", re.MULTILINE)


def is_vague(symptom: Symptom) -> bool:
    """It says that something failed, and leaves the reason to other lines."""
    return symptom.rule in (EXIT_CODE.rule, BUILD_STOPPED.rule)


def first_match(text: str, *tables: Rules) -> Symptom | None:
    for table in tables:
        for symptom, pattern in table:
            if match := _compiled(pattern).search(text):
                if table is DOWNLOAD and NO_OUTSIDE_HOST.search(text):
                    break
                start = text.rfind("\n", 0, match.start()) + 1
                # Of a long line, the words around the match say most.
                start = start if match.start() - start < 160 else text.rfind(" ", 0, match.start()) + 1
                return symptom.saying(text[start:].partition("\n")[0], next(filter(None, match.groups()), ""))
    return None


def diagnose_test(text: str, stack: str = "") -> Symptom:
    """What the message of a failed test, or an uncaught exception, shows."""
    if (counts := _COUNTS_DIFFER.search(text)) and _LOADING_TEST_DATA.search(stack):
        return BAD_DATA.saying(counts[0].partition("\n")[0])
    for raised, rules in ((_RAISED_BY_A_DOWNLOAD, DOWNLOAD), (_RAISED_BY_THE_DISK, MACHINE)):
        if (
            (error := raised.search(text))
            and "Assert" not in text
            and (found := first_match(error[0], rules))
        ):
            return found
    return first_match(text, _MODEL, _PROCESS) or UNEXPLAINED


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.MULTILINE)
