"""Tests of a plain process, which this folder's fixtures run in containers."""

# ruff: noqa: F401

from tests.trigger.runner.test_artifacts import (
    test_a_run_that_times_out_or_is_stopped_keeps_them,
    test_inputs_become_the_tasks_own_and_no_later_run_finds_them,
)
from tests.trigger.runner.test_attempt_log import (
    test_a_flood_takes_no_memory_and_holds_up_no_other_run,
    test_a_full_disk_costs_output_but_not_the_result,
    test_a_line_from_python_is_in_the_journal_while_it_still_runs,
    test_much_output_and_a_long_unfinished_line_are_kept_whole,
    test_only_invalid_bytes_are_replaced,
)
from tests.trigger.runner.test_background import (
    test_a_file_that_a_process_substitution_writes_is_whole,
)
from tests.trigger.runner.test_outputs import (
    test_the_sdk_publishes_and_refuses_what_no_variable_can_hold,
)
from tests.trigger.runner.test_scripts import (
    test_a_new_binary_started_by_20_runs_at_once_is_never_busy,
)
from tests.trigger.runner.test_stopping import (
    test_a_child_keeps_its_grace_when_the_shell_exits_first,
    test_a_paused_task_can_tidy_up_when_it_is_stopped,
    test_a_stop_that_follows_the_start_at_once_is_obeyed,
    test_a_task_that_ignores_the_stop_is_killed_after_the_grace,
    test_a_timeout_leaves_no_process,
)
