from tests.support.teams import make_project
from tests.tickwork.core.runs.workflows.support import Crew, step, workflow
from tickwork.core.models import Run


def test_a_fan_out_goes_on_after_a_move_one_item_at_a_time(here, there):
    make_project("shop")
    crew = Crew("old-node")
    run = crew.start(workflow([step("each", for_each=[1, 2, 3], max_parallel=1)], project="shop"))
    crew.finish(crew.executing.pop("0"))

    here.move_to(there)

    with there:
        crew = Crew("new-node")
        crew.take()
        assert list(crew.executing) == ["1"]
        assert (crew.play(), Run.objects.get(pk=run.pk).state) == (["1", "2"], "succeeded")
