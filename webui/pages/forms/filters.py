"""The filters above a list. They are kept in its address."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from tickwork.common.errors import Invalid
from tickwork.core.models import Task
from tickwork.core.reports.run_search import Scope
from tickwork.spec.values import validate
from webui.http.page_request import PageRequest
from webui.pages.forms.controls import Control, boxes
from webui.pages.forms.typed import LOCAL_TIME, read_fields

S = TypeVar("S", bound=Scope)

MOST_SUGGESTIONS = 500

TASK = Control("task", "Task", example="Any")
NODE = Control("node", "Node", example="Any")


def period(since_label: str, until_label: str) -> tuple[Control, Control]:
    return (
        Control("since", since_label, notation=LOCAL_TIME, example="Any time"),
        Control("until", until_label, notation=LOCAL_TIME, example="Any time"),
    )


class Filters(Generic[S]):
    """`chosen` is None if any of them is at fault, so that no mistake shows everything."""

    def __init__(
        self,
        request: PageRequest,
        model: type[S],
        controls: Sequence[Control],
        others: Sequence[str],
    ) -> None:
        self._request, self._controls = request, controls
        self._texts = request.GET.dict()
        self.are_set = any(self._texts.get(control.name) for control in controls)
        self.chosen: S | None = None
        self.problems: dict[str, str] = {}
        try:
            self._check_names([*(control.name for control in controls), *others])
            chosen = validate(model, read_fields(controls, self._texts))
            chosen.require_known(request.project)
            self.chosen = chosen
        except Invalid as refusal:
            self.problems = refusal.problems

    def _check_names(self, known: Sequence[str]) -> None:
        for name, values in self._request.GET.lists():
            if name not in known:
                raise Invalid({name[:40]: f"There is no filter named {name[:40]!r}."})
            if len(values) > 1:
                raise Invalid({name: f"The address gives {name} more than once."})

    def context(self) -> dict[str, Any]:
        tasks = Task.objects.existing().filter(project=self._request.project)
        suggestions = {
            field: list(rows.order_by("name").values_list("name", "name")[:MOST_SUGGESTIONS])
            for field, rows in (("task", tasks), ("node", self._request.visibility.nodes()))
        }
        shown = boxes(self._controls, self._texts, self.problems, **suggestions)
        return {"filters": self, "boxes": shown}
