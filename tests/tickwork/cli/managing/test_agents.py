from tests.support.agents import enrol


def test_only_the_lines_for_the_machine_go_to_standard_output(cli):
    cli("nodes", "join-token", "--group=edge", "--uses=any", "--expires-in=90d")

    assert [line.split()[0] for line in cli.out.splitlines()] == ["curl", "python3"]
    assert "any number of machines" in cli.err
    assert "0/any" in cli("nodes", "join-tokens")
    assert "--uses" in cli("nodes", "join-token", "--group=edge", "--uses=many", status=2)


def test_revoking_asks_first(cli):
    enrol("far")

    assert "--yes" in cli("nodes", "revoke", "far", status=2)
    assert "revoked" not in cli("nodes")
    cli("nodes", "revoke", "far", "--yes")
    assert {"far", "revoked", "agent"} <= set(cli("nodes").split())
