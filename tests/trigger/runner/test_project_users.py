import os
import pwd
from pathlib import Path

import pytest

from tests.trigger.runner.support import needs_root, temporary_node
from trigger.runner import client
from trigger.runner.errors import StartError
from trigger.runner.isolation import project_users
from trigger.runner.isolation.project_users import ProjectUser

SHOP, CRM = ["shop", "ab" * 16], ["crm", "cd" * 16]


@needs_root
def test_each_project_has_a_named_user_that_is_the_same_on_every_node(node):
    users = Path("/etc/passwd").read_bytes()
    shop, crm = (node.output_of("id; echo $USER", project=each) for each in (SHOP, CRM))
    uid = int(node.output_of("id -u", project=SHOP))
    entry = f"{uid}(tickwork-shop)"
    assert shop == f"uid={entry} gid={entry} groups={entry}\ntickwork-shop\n"
    assert str(uid) not in crm
    git_author = "EMAIL=shop@example.com git var GIT_AUTHOR_IDENT"
    assert node.output_of(git_author, project=SHOP).startswith("tickwork-shop <shop@example.com>")
    assert node.output_of("id -un; grep -c tickwork- /etc/passwd; true") == "nobody\n0\n"
    assert node.output_of("id -un", project=SHOP, user="daemon") == "daemon\n"
    assert Path("/etc/passwd").read_bytes() == users
    with temporary_node() as other:
        other.attach()
        assert int(other.output_of("id -u", project=SHOP)) == uid


@needs_root
def test_a_root_that_may_not_mount_still_keeps_projects_apart(monkeypatch):
    real, as_in_docker = client.lean_python, ["setpriv", "--bounding-set=-sys_admin"]
    monkeypatch.setattr(client, "lean_python", lambda *args: [*as_in_docker, *real(*args)])
    with temporary_node() as node:
        node.attach()
        uids = {int(node.output_of("id -u", project=each)) for each in (SHOP, CRM, None)}
    assert len(uids - {0}) == 3


def test_no_number_is_given_twice_nor_taken_from_the_machine(tmp_path, monkeypatch):
    taken = os.geteuid() or pwd.getpwnam("nobody").pw_uid
    monkeypatch.setattr(project_users, "_is_mapped", lambda _: True)
    monkeypatch.setattr(project_users, "_RANGES", [[taken, 2_010_000_000, 2_010_000_001]])
    first, second, third = (ProjectUser("a", identity, tmp_path) for identity in "036")
    assert [first.number(), second.number(), first.number()] == [
        2_010_000_000,
        2_010_000_001,
        2_010_000_000,
    ]
    with pytest.raises(StartError, match="no free user id"):
        third.number()


def test_a_container_with_few_ids_uses_one_that_it_has(tmp_path, monkeypatch):
    monkeypatch.setattr(project_users.processes, "read", lambda _: b"0 1000 1\n1 100000 65536\n")
    assert 60_000 < ProjectUser(*SHOP, tmp_path).number() < 65_534
