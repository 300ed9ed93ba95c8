import itertools
import json
import os
import resource

import pytest

from tests.support.teams import console_as, make_project
from tests.webui.api.support import fields_at_fault
from tests.webui.server.support import MIB, P, Web, answer_on, signed_in, with_token
from tickwork.core.accounts import tokens
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts
from tickwork.core.models import Blob
from tickwork.core.store import blobs

SCRIPT = f"{P}/scripts/big.jar"
UPLOAD_PAGES = ["/scripts", "/tasks/new", "/tasks/job/edit", "/projects/default/scripts"]


def answer_to_head(web, method, path, headers, size):
    """The answer to a request whose body is announced, and never sent."""
    with web.begin(method, path, {**headers, "Content-Length": size}) as connection:
        return answer_on(connection)


def in_chunks(megabytes):
    return itertools.repeat(bytes(MIB), megabytes)


def test_too_large_an_upload_is_refused_before_it_is_sent(web):
    response = answer_to_head(web, "PUT", SCRIPT, with_token(), scripts.MAX_BYTES + 1)

    assert fields_at_fault(response, 413) == {"body": scripts.TOO_LARGE}


def test_too_large_an_upload_in_chunks_is_refused(web):
    response = web.http.put(SCRIPT, headers=with_token(), content=in_chunks(201))

    assert fields_at_fault(response, 413) == {"body": scripts.TOO_LARGE}
    assert not Blob.objects.exists()


def test_a_client_that_sends_everything_before_it_reads_still_sees_the_refusal(web):
    response = web.http.put(f"{P}/tasks/job", headers=with_token(), content=bytes(40 * MIB))

    assert "2 MB" in fields_at_fault(response, 413)["body"]


def test_the_ordinary_limit_is_exact(web):
    def put(size):
        body = json.dumps({"command": "true"}).ljust(size)
        return web.http.put(f"{P}/tasks/job", headers=with_token(), content=body).status_code

    assert (put(2 * MIB + 1), put(2 * MIB)) == (413, 201)


@pytest.mark.parametrize("path", ["/login", "/hold", "/nothing", "/healthz", SCRIPT])
def test_a_route_that_takes_no_upload_takes_no_large_body(web, path):
    response = web.http.post(path, headers=with_token() | signed_in(), content=in_chunks(3))

    assert response.status_code == 413


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer tw_wrong"}])
def test_an_upload_without_a_token_is_refused_before_it_is_stored(web, headers):
    fields_at_fault(answer_to_head(web, "PUT", SCRIPT, headers, 100 * MIB), 401)

    with web.begin("PUT", SCRIPT, {**headers, "Transfer-Encoding": "chunked"}) as connection:
        connection.sendall(b"%x\r\n%b" % (100 * MIB, bytes(3 * MIB)))
        fields_at_fault(answer_on(connection), 401)


@pytest.mark.parametrize("path", UPLOAD_PAGES)
def test_a_page_takes_an_upload_only_from_a_signed_in_user_and_within_the_limit(web, path):
    stale = {"Cookie": "tickwork_session=" + "x" * 32}

    assert answer_to_head(web, "POST", path, {}, 100 * MIB).status_code == 403
    assert answer_to_head(web, "POST", path, stale, 100 * MIB).status_code == 403
    assert answer_to_head(web, "POST", path, signed_in(), 203 * MIB).status_code == 413


def test_an_upload_that_the_role_does_not_allow_is_refused_before_it_is_sent(web, project):
    def status(method, path, headers):
        return answer_to_head(web, method, path, headers, 100 * MIB).status_code

    def token_of(project, role):
        wish = tokens.TokenRequest(name=role, role=role)
        secret = tokens.create(project, wish, by="tester", now=database_now())[1]
        return {"Authorization": f"Bearer {secret}"}

    viewer, stranger = token_of(project, "viewer"), token_of(make_project("other"), "editor")
    session = console_as(project, "operator").cookies["tickwork_session"].value
    routes = {"PUT": [SCRIPT, f"{P}/bundles/etl"], "POST": [f"{P}/uploads", f"{P}/bundle-uploads"]}

    for method, paths in routes.items():
        for path in paths:
            assert (status(method, path, viewer), status(method, path, stranger)) == (403, 404)
    for path in (*UPLOAD_PAGES, "/bundles", "/projects/default/bundles/etl"):
        assert status("POST", path, {"Cookie": f"tickwork_session={session}"}) == 403
    assert (
        status("POST", "/projects/other/bundles", {"Cookie": f"tickwork_session={session}"}) == 404
    )
    editor = token_of(project, "editor")
    assert web.http.put(SCRIPT, headers=editor, content=in_chunks(3)).status_code == 201


def test_a_signed_in_user_uploads_a_large_script_on_a_page(web, project):
    content = os.urandom(5 * MIB)

    web.http.post("/scripts", headers=signed_in(), files={"file": ("big.jar", content)})

    assert b"".join(blobs.read(scripts.find(project, "big.jar").blob_id)) == content


@pytest.mark.parametrize("parameter", ["x*=bogus''%41", "charset=rot13", "charset=idna"])
def test_a_content_type_that_cannot_be_read_is_named(web, parameter):
    headers = with_token() | {"Content-Type": f"text/plain; {parameter}"}

    response = web.http.get(f"{P}/runs?task=%41", headers=headers)

    assert list(fields_at_fault(response, 400)) == ["Content-Type"]


def test_a_script_may_be_labelled_as_binary(web):
    headers = with_token() | {"Content-Type": "application/java-archive; charset=binary"}

    assert web.http.put(SCRIPT, headers=headers, content=b"PK").status_code == 201


def test_a_full_temporary_folder_is_reported_and_stores_nothing(project, tmp_path):
    with Web(tmp_path) as web:
        web.workers[0].rlimit(resource.RLIMIT_FSIZE, (8 * MIB, 8 * MIB))

        response = web.http.put(SCRIPT, headers=with_token(), content=in_chunks(10))

        assert "no room" in fields_at_fault(response, 503)["body"]
        assert not Blob.objects.exists()
        assert web.is_healthy()
