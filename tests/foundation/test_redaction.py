"""Secrets are masked by value and by form, and harmless text is left as it is."""

import json
import shlex
from urllib.parse import quote
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.pipelines.local import masking
from orchestrator.redaction import redact
from orchestrator.triage.hit import joined
from orchestrator.triage.log import MAX_LINE, Log

FORMS = {
    "+ AWS_SECRET_ACCESS_KEY=wJalr/K7+x make": "+ AWS_SECRET_ACCESS_KEY=*** make",
    "+ export 'MY_SECRET=a b'\\''c' X=2": "+ export 'MY_SECRET=***' X=2",
    "+ DB_PASS='a b'\\''c' make": "+ DB_PASS='***' make",
    "+ DB_PASS=it's;a&b make": "+ DB_PASS=*** make",
    'set "NUGET_KEY=a b" && x': 'set "NUGET_KEY=***" && x',
    '$env:HF_TOKEN = "a b"': '$env:HF_TOKEN = "***"',
    "GH_TOKEN=abc; make": "GH_TOKEN=***; make",
    "tool --password abc --jobs 2": "tool --password *** --jobs 2",
    "tool --password \\\n  abc": "tool --password \\\n  ***",
    'tool --client-secret "a \\" b" next': 'tool --client-secret "***" next',
    "tool --token=abc next": "tool --token=*** next",
    "run `tool --token=abc` now": "run `tool --token=***` now",
    "nuget push -ApiKey abc": "nuget push -ApiKey ***",
    "msbuild /p:CertPassword=abc a.sln": "msbuild /p:CertPassword=*** a.sln",
    "Command '['tool', '--password', 'a b']' failed": "Command '['tool', '--password', '***']' failed",
    "curl -sS -u me:abc https://example.com": "curl -sS -u me:*** https://example.com",
    "curl https://example.com/?a=1&b=2 -fu 'me:a b'": "curl https://example.com/?a=1&b=2 -fu 'me:***'",
    "curl.exe --user=:abc": "curl.exe --user=:***",
    "curl \\\n -ume:abc": "curl \\\n -ume:***",
    "['curl', '-u', 'me:abc']": "['curl', '-u', 'me:***']",
    "docker login -u me -p abc example.com": "docker login -u me -p *** example.com",
    "sshpass -p abc ssh -p 22 host": "sshpass -p *** ssh -p 22 host",
    "-H 'X-Api-Key: abc' next": "-H 'X-Api-Key: ***' next",
    "> PRIVATE-TOKEN: abc": "> PRIVATE-TOKEN: ***",
    "Authorization: Negotiate YIIFyQYGKwYBBQUCoIIF": "Authorization: ***",
    "> Cookie: session=abc; other=def": "> Cookie: ***",
    '{"clientSecret": "a b", "user": "me"}': '{"clientSecret": "***", "user": "me"}',
    "  password: abc": "  password: ***",
    "  API_TOKEN: abc": "  API_TOKEN: ***",
    "aws_secret_access_key = abc": "aws_secret_access_key = ***",
    "aws configure set aws_secret_access_key abc": "aws configure set aws_secret_access_key ***",
    "npm config set //example.com/:_authToken abc": "npm config set //example.com/:_authToken ***",
    "setx API_TOKEN abc": "setx API_TOKEN ***",
    "tool /password:abc /quiet": "tool /password:*** /quiet",
    "cmake -DAPI_TOKEN:STRING=abc ..": "cmake -DAPI_TOKEN:*** ..",
    "jarsigner -storepass abc -keypass def": "jarsigner -storepass *** -keypass ***",
    "openssl pkcs12 -passin pass:abc": "openssl pkcs12 -passin pass:***",
    "Server=db;Uid=me;Pwd=abc;AccountKey=a+b==;Port=1": "Server=db;Uid=me;Pwd=***;AccountKey=***;Port=1",
    "https://me:p@ss@example.com/x": "https://***@example.com/x",
    "-----BEGIN PRIVATE KEY-----\nMIIEvQ+/\nAbc=\n-----END PRIVATE KEY-----": (
        "-----BEGIN PRIVATE KEY-----\n***\n-----END PRIVATE KEY-----"
    ),
}
HARMLESS = [
    "pip install -U onnx && sort -u a:b && python -u x.py && mkdir -p build",
    "docker run -u 1000:1000 -p 80:80 image",
    "curl -O https://example.com/a | sort -u a:b",
    "TOKENIZERS_PARALLELISM=disable PWD=/home/me SSH_AUTH_SOCK=/tmp/agent.1 MAX_TOKENS=100000",
    "USE_TOKEN=1 HAS_SECRET=true CACHE_KEY=linux-x64 PYTHONPATH=src GIT_ASKPASS=helper",
    "tool --password-stdin me --token-file a.txt --no-token next --password --verbose",
    'tool --token "$MY_TOKEN" --password %PW% --secret ${{ secrets.X }}',
    "onnx-mlir-opt --pass-pipeline=builtin.module --print-after-pass inline",
    "attention(past_key=tensor, key=len, eos_token=50256, token_ids=ids)",
    "error: unexpected token: identifier",
    "line 3: GITHUB_TOKEN: unbound variable",
    "if token == other or token==other:",
    "    token = lexer.next()",
    "npm config set registry https://example.com",
]


@pytest.mark.parametrize(("text", "shown"), FORMS.items())
def test_a_secret_is_masked_by_its_form_and_only_once(text, shown):
    assert (redact(text), redact(shown)) == (shown, shown)


@pytest.mark.parametrize("text", HARMLESS)
def test_harmless_text_stays(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "name",
    [
        "AWS_SECRET_ACCESS_KEY", "AZURE_CLIENT_SECRET", "PGPASSWORD", "MYSQL_PWD", "OPENAI_KEY", "FEED_PAT",
        "NPM_TOKEN_RELEASE", "SYSTEM_ACCESSTOKEN", "npm_config__authToken", "SLACK_WEBHOOK_URL",
        "db_password", "servicePrincipalKey", "openai_key", "DOCKER_AUTH_CONFIG",
    ],
)  # fmt: skip
def test_a_variable_that_is_named_like_a_secret_is_masked_by_value(monkeypatch, name):
    monkeypatch.setenv(name, "opensesame")
    assert redact("refused: opensesame!") == "refused: ***!"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AZURE_CREDENTIALS", '{"clientId": "robots", "clientSecret": "opensesame"}'),
        ("STORAGE_CONNECTION_STRING", "AccountName=robots;AccountKey=opensesame;Port=1"),
        ("PIP_INDEX_URL", "https://robots:opensesame@example.com https://robots@example.com"),
    ],
)
def test_a_secret_inside_a_variable_is_masked_alone_too(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert redact("robots sent opensesame") == "robots sent ***"


def test_a_value_is_masked_in_output_that_is_utf_16(monkeypatch):
    monkeypatch.setenv("MY_SECRET", "opensesame")
    stored = b"".join(masking.masked_output(["is opensesame wrong".encode("utf-16-le")]))
    assert stored.replace(b"\0", b"") == b"is *** wrong"


@pytest.mark.parametrize("secret", ["zzzzzz zzz", "--password zzzzzz", f"ghp_{'z' * 36}"])
def test_a_secret_is_masked_where_a_long_line_of_a_log_is_cut(monkeypatch, secret):
    monkeypatch.setenv("MY_SECRET", "zzzzzz zzz")
    for shift in range(len(secret) + 2):
        filler = "." * (MAX_LINE - shift)
        log = Log.of_text(f"{filler} {secret} {filler}\n")
        shown = "".join(line.text for line in (*log.lines_from(0), *log.lines_before(log.size)))
        assert ("z" in shown, "***" in shown) == (False, True)


def test_a_secret_is_masked_before_an_excerpt_is_shortened(monkeypatch):
    monkeypatch.setenv("MY_SECRET", "z" * 50)
    assert "z" not in joined([f"{'z' * 50}." * 80] * 3)
    assert "z" not in joined([f"{'z' * 50}." * 11] * 200)


def test_other_variables_and_harmless_values_are_not(monkeypatch, tmp_path):
    names = ("TOKENIZERS_PARALLELISM", "PWD", "OLDPWD", "SSH_AUTH_SOCK", "TOKEN_FILE", "GIT_CONFIG_KEY_9")
    values = {"A_TOKEN": "1", "B_TOKEN": "true", "C_TOKEN": "disabled", "SSH_KEY": str(tmp_path)}
    values |= dict.fromkeys(names, "ordinary")
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    text = " ".join(values.values())
    assert redact(text) == text


@pytest.mark.parametrize(
    "quoted", [str, repr, json.dumps, quote, shlex.quote, lambda value: value.replace("'", "'\\''")]
)
def test_each_line_of_a_value_is_masked_however_it_is_quoted(monkeypatch, quoted):
    value = 'zzz\'s "zzz" \\ zzz\nzzz/é+zzz'
    monkeypatch.setenv("DEPLOY_KEY", value)
    assert "zzz" not in redact(quoted(value))


@given(st.integers(1, 40))
def test_output_is_masked_wherever_its_chunks_are_cut(size):
    unreadable = b"caf\xe9 \xff\r\n"
    data, shown = (unreadable + "\né\n".join(texts).encode() for texts in (FORMS, FORMS.values()))
    chunks = (data[at : at + size] for at in range(0, len(data), size))
    assert b"".join(masking.masked_output(chunks)) == shown


@pytest.mark.parametrize("offset", range(0, 100, 7))
def test_a_line_without_end_is_not_cut_in_a_secret(monkeypatch, offset):
    monkeypatch.setattr(masking, "_LONGEST_LINE", 300)
    monkeypatch.setattr(masking, "_LONGEST_SECRET", 50)
    monkeypatch.setenv("MY_SECRET", "open sesame")
    text = "." * offset + f"open sesame {'.' * 70} --token abcdef {'.' * 50} ghp_{'a' * 36} {'.' * 60}" * 5
    written = list(masking.masked_output(bytes([byte]) for byte in text.encode()))
    assert (len(written) > 1, b"".join(written).decode()) == (True, redact(text))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_junit_file_stays_well_formed(monkeypatch, encoding):
    monkeypatch.setenv("MY_SECRET", "a<b&c>d")
    xml = (
        '<case hint="needs --password " name="a"><failure message="--token &quot;a b&quot;">'
        "got a&lt;b&amp;c&gt;d --token=abc</failure><out><![CDATA[<a> --token=abc]]></out></case>"
    )
    case = ElementTree.fromstring(masking.masked_xml(xml.encode(encoding)))
    assert (case.get("name"), case[0].get("message")) == ("a", '--token "***"')
    assert [part.text for part in case] == ["got *** --token=***", "<a> --token=***"]
