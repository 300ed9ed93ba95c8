"""Jobs that run elsewhere."""

from tickwork.client.base import BaseClient
from tickwork.client.records import TakenOver, Task


class WatchedCalls(BaseClient):
    def replace_ping_url(self, name: str) -> Task:
        """The old one stops working at once."""
        return Task.of(self.request("POST", self.in_project("tasks", name, "ping-url")))

    def take_over(
        self,
        name: str,
        *,
        command: str | None = None,
        node: str | None = None,
        group: str | None = None,
    ) -> TakenOver:
        """Let Tickwork run a watched job from its next due time on."""
        path = self.in_project("tasks", name, "take-over")
        body = {"command": command, "node": node, "group": group}
        return TakenOver.of(self.request("POST", path, json=body))
