"""What real programs print of a secret, and the ordinary text that must stay."""

import base64
import json
import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.trigger.runner.test_masking import masked_slowly, streamed
from trigger.runner.masking.masker import Masker, Source

TOKEN = "tok_9fQ2?xLm>>>7Rb~~~Zp4Wc1Ks8Vd3Hn6Jt0Ye5Ua???Gi2Oq7Xr4Bw9Mz1Cf6Dl3Nh8Pk5Sv"
ACCOUNT = json.dumps(
    {
        "type": "service_account",
        "project_id": "acme-prod-4123",
        "private_key": "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkq\n-----END PRIVATE KEY-----\n",
        "host": "db.example.com",
        "port": "5432",
        "stage": "production",
        "expires": "2031-01-01",
        "timeout": 86400000,
        "login": {"username": "app_user", "password": "sunshine", "pin": 48151623},
        "hooks": ["https://hooks.example.com/T0/B1/x9Yz", "amqp://app:r4bb1t%21@mq"],
        "stripe": 'sk_"live"_é1',
    },
    indent=2,
)
QUOTING = r"""
bash -xc ': "$S"; x=$S; : "--password=$S"; [[ a != "$S" ]]' 2>&1
dash -xc ': "$S"' 2>&1
dash -c 'export -p' | sed -n '/^export S=/,/Zq9/p'
bash -c 'declare -p S; printf "%q\n" "$S" "x$S"; echo "${S@Q}"; echo $S'
LC_ALL=C bash -xc 'printf "%q\n" "$S"' 2>&1
python3 -c '
import html, json, os, shlex, urllib.parse as url
s = os.environ["S"]
print([s, s + chr(34), s.encode()], json.dumps(s), json.dumps(s, ensure_ascii=False))
print(shlex.quote(s), html.escape(s), url.quote(s), url.urlencode({"p": s}))'
"""


@pytest.mark.parametrize(
    "middle", ["'", "'' \"$x\" `\\` !", " #,:~=~{}[]*?;&|<>()^", "é'😀/", "\t'\x1b\\é", "\n'\r\n"]
)
def test_quoting_by_shells_and_python_is_masked(node, middle):
    value = f"Xk7{middle}Zq9"
    ended = node.run(f"set -e\n{QUOTING}", env={"S": value, "LANG": "C.UTF-8"}, masked=[value])
    log = node.log(ended.token)
    assert ended.exit_code == 0, log
    assert not re.search("Xk7|Zq9", log.replace("\\", "")), log
    assert log.count("***") >= 20


def test_base64_is_masked_wherever_it_starts_and_however_it_is_wrapped(node):
    command = """
        for before in "" u: me: bob: a-user-whose-name-fills-most-of-the-first-line-of-it:; do
            for after in "" '\\n' '"}'; do
                for width in 0 60 64 76; do
                    printf "%s%s$after" "$before" "$S" | base64 -w $width; echo .
                done
                printf "%s%s$after" "$before" "$S" | base64 | tr +/ -_ | tr -d =; echo .
                printf "%s%s$after" "$before" "$S" | base64 | sed 's/^/  /; s/$/\\r/'; echo .
            done
        done
    """
    ended = node.run(command, env={"S": TOKEN}, masked=[TOKEN])
    printed = ["".join(each.split()) for each in node.log(ended.token).split(".")[:-1]]
    assert len(printed) == 90
    for each in printed:
        before, after = each.split("***")
        assert len(before) <= 71
        assert len(after) <= 6
    assert printed[:12] == ["***"] * 12


def test_a_basic_header_hides_the_password_of_a_url(node):
    url = "https://bob:s3cr%2Ft-pw@example.com"
    command = 'echo "Authorization: Basic $(printf bob:s3cr/t-pw | base64)"'
    assert node.log(node.run(command, masked=[url]).token) == "Authorization: Basic Ym9iOn***\n"


def test_a_key_is_masked_in_the_base64_of_a_document_that_holds_it():
    document = json.dumps({"key": json.loads(ACCOUNT)["private_key"]})
    assert streamed([ACCOUNT], [base64.encodebytes(document.encode()).decode()]) == (
        "eyJrZXkiOiAi***XG4ifQ==\n"
    )


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.integers(0, 80), st.sampled_from(["\n", "\r\n", "\n  "]), st.integers(1, 90))
def test_wrapped_base64_is_masked_the_same_wherever_the_reads_end(before, newline, size):
    encoded = base64.b64encode(b"x" * before + TOKEN.encode()).decode()
    text = newline.join(textwrap.wrap(encoded, 64)) + "\ndone\n"
    shown = streamed([TOKEN], [text[at : at + size] for at in range(0, len(text), size)])
    assert shown == streamed([TOKEN], [text])
    assert "".join(shown.split()) == encoded[: (8 * before + 5) // 6] + "***done"


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.text("aé", min_size=6, max_size=9), max_size=4),
    st.lists(st.text("aé", max_size=12), max_size=8),
)
def test_long_values_are_found_at_any_offset(values, pieces):
    assert streamed(values, pieces) == masked_slowly(values, "".join(pieces))


@pytest.mark.parametrize("line", ["copied 12 rows to\n", "-" * 80 + "\n", "x" * 59 + "t\r\n\n"])
def test_a_finished_line_does_not_wait(line):
    assert Masker([TOKEN, ACCOUNT]).feed(Source("stdout"), line) == line


@pytest.mark.parametrize(
    ("value", "part"),
    [
        ("postgresql://app:p%40ss%2Fw0rd@db/shop", "p%40ss%2Fw0rd"),
        ("postgresql://app:p%40ss%2Fw0rd@db/shop", "p@ss/w0rd"),
        ("postgresql://app:p@ss-w0rd@db/shop", "p@ss-w0rd"),
        ("postgresql://app:pa/ss#w0rd@db/shop", "pa/ss#w0rd"),
        ("postgresql://app:sunshine@db/shop", "sunshine"),
        ("postgresql://postgres:postgres@db/shop", "postgres:postgres@"),
        ("redis://:hunter2@cache:6379/0", "hunter2"),
        ("amqp://a:first-pw@one;amqp://a:second-pw@two", "second-pw"),
        ("https://ghp_16C7e42F292c6912E77@github.com/a/b", "ghp_16C7e42F292c6912E77"),
        ("app:hunter2@tcp(db:3306)/shop", "hunter2"),
        ("app:hunter2", "app:hunter2"),
        ("jdbc:mysql://db/shop?user=app&password=a%26b+cde&ssl=true", "a&b cde"),
        ("https://example.com/feed?api_key=4f9a1c77&page=2", "4f9a1c77"),
        ("host=db password=hunter2 dbname=shop", "hunter2"),
        (r"host=db password='it\'s mine' dbname=shop", "it's mine"),
        ("Server=db;User Id=app;Password=two words;Encrypt=true", "two words"),
        ("Driver={ODBC};UID=app;PWD={a;b}}cde}", "a;b}cde"),
        ('HOST=db\r\nexport DB_PASSWORD="hunter 2"\r\n', "hunter 2"),
        ("[default]\naws_secret_access_key = wJalr/K7MDENG", "wJalr/K7MDENG"),
        ("db:\n  password: hunter2\n", "hunter2"),
        (ACCOUNT, "MIIEvQIBADANBgkq"),
        (ACCOUNT, "sunshine"),
        (ACCOUNT, "48151623"),
        (ACCOUNT, "https://hooks.example.com/T0/B1/x9Yz"),
        (ACCOUNT, "r4bb1t!"),
        (ACCOUNT, 'sk_"live"_é1'),
        (ACCOUNT, r"sk_\"live\"_é1"),
        ('["first-token", "second-token"]', "second-token"),
        (json.dumps({"data": json.dumps({"token": "abc123"})}), "abc123"),
    ],
)
def test_the_secret_parts_of_a_value_are_masked(value, part):
    assert streamed([value], [f"<{part}>"]) == "<***>"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (ACCOUNT, '"type": "service_account",\n"port": "5432",'),
        (ACCOUNT, "2031-01-01 app_user@db.example.com:5432 production acme-prod-4123 86400000"),
        (ACCOUNT, "-----BEGIN PRIVATE KEY-----"),
        ("postgresql://postgres:postgres@db/shop", "chown postgres:postgres /var/lib/postgresql"),
        ("postgresql://airflow:airflow@db/airflow", "airflow is up"),
        ("amqp://guest:guest@mq", "1 guest"),
        ("mysql://app:1@db/shop", "copied 1210 rows"),
        ("host=db user=grafana password=grafana", "grafana is up"),
        ('{"password": "password", "use_auth": true}', "wrong password: true True"),
        ("https://example.com:8443/feed?format=verbose", "example.com:8443 is verbose"),
        ("[" * 16000, "[[["),
    ],
)
def test_ordinary_text_stays_and_fails_no_output(value, text):
    assert streamed([value], [text]) == text
    assert not Masker([value]).finds_secret_in(text)


def test_a_json_secret_printed_anew_keeps_its_shape(node):
    command = "python3 -c 'import json, os; print(json.dumps(json.loads(os.environ[\"S\"])))'"
    ended = node.run(command, env={"S": ACCOUNT}, masked=[ACCOUNT])
    log = node.log(ended.token)
    assert '{"type": "service_account", ' in log
    assert '"private_key": "***\\n"' in log
    assert log.endswith('"pin": ***}, "hooks": ["***", "***"], "stripe": "***"}\n')
