import html
import re
from html.parser import HTMLParser

from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from tests.support import plain_http
from tests.support.domain import request_run
from tests.support.servers import free_port
from tests.support.waiting import wait_until
from tickwork.core.db.clock import database_now
from tickwork.core.logs import logs


def words(response):
    """The page's text, as a reader sees it."""
    return " ".join(html.unescape(strip_tags(response.text.replace("<", " <"))).split())


def problems(response):
    """The message on each field that has one."""
    found = re.findall(r'id="about-(\w+)">\s*<p class="problem">(.*?)</p>', response.text, re.S)
    return {field: html.unescape(message) for field, message in found}


def shown_once(response):
    """The token or the link that the page has just made."""
    return re.search(r'id="shown-once"[^>]* value="([^"]+)"', response.text)[1]


def count_queries(client, path):
    with CaptureQueriesContext(connection) as queries:
        assert client.get(path).status_code == 200
    return len(queries)


def file_of(name="job.sh", content=b"echo hello\n"):
    return SimpleUploadedFile(name, content)


def start(task, node):
    """A run of the task that is executing on the node, and its attempt."""
    run = request_run(task)
    node.claim()
    return run, run.attempts.get()


def start_web(cluster, **env):
    """The host and port of a new web role, once it answers."""
    host = f"127.0.0.1:{free_port()}"
    cluster.start("web", f"--bind={host}", **env)
    wait_until(lambda: plain_http.answers(f"http://{host}/healthz"), "the web role")
    return host


def write_log(attempt, *texts, first=1, stream="stdout", thread=""):
    common = {"token": attempt.token, "at": database_now(), "stream": stream, "thread": thread}
    pieces = [logs.Piece(seq=seq, text=text, **common) for seq, text in enumerate(texts, first)]
    logs.ship(pieces, logs.cursor_of("paper"))


def form_values(response, after='id="task-form"', until="</form>"):
    """What a browser would send for a form, if nobody touched it."""
    reader = _FormReader()
    reader.feed(response.text.partition(after)[2].partition(until)[0])
    texts = {name: re.sub(r"\r\n?|\n", "\r\n", text) for name, text in reader.values.items()}
    return texts | {name: ticked for name, ticked in reader.ticked.items() if len(ticked) > 1}


class _FormReader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values = {}
        self.ticked = {}
        self.open_name = None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag in ("select", "textarea"):
            self.open_name = given["name"]
        elif tag == "option" and self.open_name:
            if "selected" in given or self.open_name not in self.values:
                self.values[self.open_name] = given["value"]
        elif tag == "input" and (
            given.get("type") in ("text", "hidden", None) or "checked" in given
        ):
            if given.get("type") == "checkbox":
                self.ticked.setdefault(given["name"], []).append(given.get("value", "on"))
            self.values[given["name"]] = re.sub("[\r\n]", "", given.get("value", "on"))

    def handle_data(self, text):
        if self.open_name and self.lasttag == "textarea":
            self.values[self.open_name] = text.removeprefix("\n").replace("\0", "\ufffd")

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.open_name = None
