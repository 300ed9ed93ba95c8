"""What a full journal could not take is written once there is room, in case the runner dies."""

import resource

from tests.support.waiting import wait_until
from tests.trigger.runner.support import pass_time
from tests.trigger.runner.test_attempt_log import limit_file_size


def test_a_result_that_nobody_has_acknowledged_is_journalled(node):
    limit_file_size(node, 0)
    ended = node.run("echo lost; exit 3")
    limit_file_size(node, resource.RLIM_INFINITY)

    wait_until(node.journal, "the result")
    node.runner.terminate()
    node.wait_for_exit()

    assert node.journal() == [ended]


def test_the_log_marks_the_gap_though_its_task_prints_no_more(node):
    limit_file_size(node, 0)
    token = node.start('echo lost; touch "$SHARED/said"; sleep 300')
    wait_until((node.shared / "said").exists, "the output")
    pass_time(1)
    limit_file_size(node, resource.RLIM_INFINITY)

    node.wait_for_log(token, "5 bytes of output are missing")
