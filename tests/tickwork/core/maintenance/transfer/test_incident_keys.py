from tests.support.domain import PaperNode, request_run
from tests.tickwork.core.maintenance.transfer.support import small_shop
from tickwork.core.alerts import incidents
from tickwork.core.models import Alert, Task


def test_an_incident_that_the_first_release_opened_keeps_its_key_in_a_move(here, there):
    small_shop()
    node = PaperNode()
    request_run(Task.objects.get())
    node.finish(*node.claim(), exit_code=1)
    Alert.objects.update(incident_key="")
    key = incidents.key_of(Alert.objects.get())
    here.move_to(there)
    with there:
        assert Alert.objects.get().incident_key == key
