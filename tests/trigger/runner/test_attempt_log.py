import re
import resource

import pytest

from tests.support.waiting import wait_until
from trigger.runner.journal import MAX_TEXT_BYTES
from trigger.runner.protocol import JournalGrew

WAIT = 'until [ -e "$SHARED/go" ]; do sleep 0.02; done'


def python(node, code, **options):
    return node.start(script=node.script("job.py", f"import os, sys, time\n{code}"), **options)


def assert_well_formed(node, ended):
    outputs = node.outputs(ended.token)
    assert [output.seq for output in outputs] == list(range(1, ended.chunks + 1))
    assert all(0 < len(output.text.encode()) <= MAX_TEXT_BYTES for output in outputs)


def limit_file_size(node, size):
    node.runner.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_a_line_from_python_is_in_the_journal_while_it_still_runs(node):
    token = python(node, "print('early'); time.sleep(300)")
    wait_until(lambda: node.heard(JournalGrew), "news of output")
    node.wait_for_log(token, "early\n")


def test_streams_are_tagged_and_the_result_follows_the_output(node):
    ended = node.run("echo out > /dev/stdout; echo err > /dev/stderr")
    assert (node.log(ended.token, "stdout"), node.log(ended.token, "stderr")) == ("out\n", "err\n")
    assert node.journal()[-1] == ended


def test_much_output_and_a_long_unfinished_line_are_kept_whole(node):
    ended = node.ended(
        python(node, "sys.stderr.write('e\\n' * 5_000_000); print(end='€' * 1_700_000)")
    )
    assert node.log(ended.token, "stderr") == "e\n" * 5_000_000
    assert node.log(ended.token, "stdout") == "€" * 1_700_000
    assert_well_formed(node, ended)


def test_only_invalid_bytes_are_replaced(node):
    writes = [b"a\xff\0\xf0\x9f", b"\x98\x80<script>\x1b[31m\r\n\xe2\x80\xa8", b"\xe2\x82"]
    token = python(node, f"for data in {writes}: os.write(1, data); time.sleep(0.1)")
    node.ended(token)
    assert node.log(token) == "a\ufffd\0😀<script>\x1b[31m\r\n\u2028\ufffd"


def test_output_up_to_the_cap_is_whole(node):
    assert node.output_of("printf %s €€€€€€€", max_log=21) == "€" * 7


@pytest.mark.parametrize("cap", [0, 1, 1000, 1001, 600_000])
def test_output_past_the_cap_keeps_head_and_tail_and_counts_the_rest(node, cap):
    whole = "".join(f"{n}€\n" for n in range(100_000))
    ended = node.run("cat", stdin=whole, max_log=cap)
    outputs = node.outputs(ended.token)
    gap = [output.stream for output in outputs].index("system")
    head = "".join(output.text for output in outputs[:gap])
    tail = "".join(output.text for output in outputs[gap:] if output.stream == "stdout")
    left_out = re.search(r"([\d,]+) bytes of output are left out", node.log(ended.token))[1]
    kept = len((head + tail).encode())
    assert whole.startswith(head)
    assert whole.endswith(tail)
    assert cap - 3 <= kept <= cap
    assert kept + int(left_out.replace(",", "")) == len(whole.encode())
    assert (bool(head), bool(tail)) == (cap > 0, cap > 1)
    assert_well_formed(node, ended)


def test_a_flood_takes_no_memory_and_holds_up_no_other_run(node):
    before = node.runner.memory_info().rss
    flood = node.start('yes > "$TICKWORK_CONTROL" & yes', max_log=1_000_000)
    node.wait_for_log(flood, "The log is capped at 1,000,000 bytes")
    assert node.output_of("echo served") == "served\n"
    node.want(flood, "stopped")
    node.ended(flood)
    node.run("yes | head -c 300000000", max_log=1_000_000)
    assert node.runner.memory_info().rss - before < 20_000_000
    assert len(node.log(flood, "stdout")) <= 1_000_000


def test_a_full_disk_costs_output_but_not_the_result(node):
    node.run("true")  # The helper that calls a container engine must not inherit the limit.
    limit_file_size(node, 50_000)
    ended = node.run("yes | head -c 1000000; exit 3")
    limit_file_size(node, resource.RLIM_INFINITY)
    counts = re.findall(
        r"([\d,]+) bytes of output are missing", node.log(ended.token) + ended.unlogged
    )
    missing = sum(int(count.replace(",", "")) for count in counts)
    assert ended.exit_code == 3
    assert len(node.log(ended.token, "stdout")) + missing == 1_000_000
    assert_well_formed(node, ended)


def test_with_no_room_at_all_the_result_carries_the_notice(node):
    limit_file_size(node, 0)
    ended = node.run("echo lost")
    assert (ended.exit_code, ended.chunks) == (0, 0)
    assert "5 bytes of output are missing" in ended.unlogged
    assert "File too large" in ended.unlogged


def test_the_log_marks_the_gap_once_there_is_room_again(node):
    limit_file_size(node, 0)
    token = node.start(f'yes | head -c 200000; touch "$SHARED/said"; {WAIT}; echo after')
    wait_until((node.shared / "said").exists, "the output")
    limit_file_size(node, resource.RLIM_INFINITY)
    (node.shared / "go").touch()
    ended = node.ended(token)
    assert re.fullmatch(r"\[tickwork\] .* missing here.*\n[y\n]*after\n", node.log(token))
    assert ended.unlogged == ""
    assert_well_formed(node, ended)


def test_a_result_that_did_not_fit_is_journalled_when_the_runner_exits(node):
    node.run("yes | head -c 5000")
    limit_file_size(node, 2000)
    ended = node.run("exit 3")
    assert ended not in node.journal()
    node.client.close()
    node.runner.terminate()
    node.wait_for_exit()
    assert node.journal()[-1] == ended
