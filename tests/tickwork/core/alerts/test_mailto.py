from tests.tickwork.core.alerts.support import later
from tickwork.core.alerts import destinations
from tickwork.core.importing.crontabs import mailto
from tickwork.core.importing.crontabs.importing import import_crontabs
from tickwork.core.importing.crontabs.order import read_order
from tickwork.core.models import Channel

CRONTAB = """MAILTO={}
@daily backup
MAILTO=""
@daily quiet
MAILTO=root
@daily local
"""


def routes_after_import(project, mailto, **options):
    files = [{"path": "crontab", "text": CRONTAB.format(mailto), "user": "ana"}]
    order = read_order({"files": files, "group": "default", **options})
    import_crontabs(project, order, by="ana", now=later(), with_channels=True)
    return [
        (destinations.unseal(channel).url, [name.split("-")[0] for name in channel.tasks])
        for channel in Channel.objects.all()
    ]


def test_mailto_becomes_a_channel_for_the_jobs_below_it_and_follows_a_change(project):
    assert routes_after_import(project, "a@example.com", dry_run=True) == []
    for _ in range(2):
        routes = routes_after_import(project, "b@example.com, a@example.com")
        assert routes == [("mailto:a@example.com,b@example.com", ["default.backup"])]
    routes = routes_after_import(project, "c@example.com")
    assert routes == [("mailto:c@example.com", ["default.backup"])]


def test_an_admins_import_makes_up_for_an_editors_and_respects_an_edit(project):
    files = [{"text": CRONTAB.format("a@example.com"), "user": "ana"}]
    order = read_order({"files": files, "group": "default"})

    def output_is_mailed_after_import():
        import_crontabs(project, order, by="ana", now=later(), with_channels=True)
        return Channel.objects.get().wants("output")

    import_crontabs(project, order, by="ed", now=later())
    assert output_is_mailed_after_import()
    Channel.objects.update(events=mailto.TROUBLES)
    assert output_is_mailed_after_import()
    Channel.objects.update(events=mailto.TROUBLES, updated_by="ana")
    assert not output_is_mailed_after_import()
