from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from tests.support.secrets import set_secret
from tickwork.common.errors import Conflict, Unstartable
from tickwork.core.db import encryption
from tickwork.core.definitions import secrets
from tickwork.core.models import Project, Secret


@pytest.fixture
def use_keys(monkeypatch):
    def use(key, *fallbacks):
        monkeypatch.setenv("TICKWORK_SECRET_KEY", key)
        monkeypatch.setenv("TICKWORK_SECRET_KEY_FALLBACKS", ",".join(fallbacks))

    use("old")
    return use


def stored():
    return dict(Secret.objects.values_list("name", "ciphertext"))


def test_values_come_back_exactly_and_names_keep_their_case(project):
    values = {"A": " é😀\r\n", "a": "x" * secrets.MAX_BYTES, "B": "1", "C": "1"}
    for name, value in values.items():
        set_secret(name, value)

    assert secrets.reveal(project.pk, list(values)) == values
    assert secrets.reveal(project.pk, ["a"]).keys() == {"a"}


def test_the_stored_form_stays_readable():
    text = "v1:K6yuRCJlfSF45RTQjwJJXdtjAKRdRNcLvAkxKL1x"
    assert encryption.decrypt(text, ["key"], "secret/1/A") == "é"


def test_the_same_value_is_never_stored_the_same_way():
    assert encryption.encrypt("a", "key", "") != encryption.encrypt("a", "key", "")


def test_no_names_cost_no_query(project, django_assert_num_queries):
    with django_assert_num_queries(0):
        assert secrets.reveal(project.pk, []) == {}


def test_a_secret_is_of_use_only_in_its_own_project_and_under_its_own_name(project):
    other = Project.objects.create(name="other")
    set_secret("A", "value")
    with pytest.raises(Unstartable, match="there is no secret named A"):
        secrets.reveal(other.pk, ["A"])

    for owner, name in [(other, "A"), (project, "B")]:
        Secret.objects.update(project=owner, name=name)
        with pytest.raises(Unstartable, match="cannot be decrypted"):
            secrets.reveal(owner.pk, [name])


@pytest.mark.parametrize("damaged", ["", "v1:é", "v1:AAAA", "v1:" + "A" * 60])
def test_damage_is_noticed(damaged):
    assert encryption.decrypt(damaged, ["key"], "") is None


def test_the_old_key_is_needed_until_the_rotation(project, use_keys):
    first = set_secret("A", "first")
    use_keys("new")
    with pytest.raises(Unstartable, match=r"secret A cannot be decrypted .* TICKWORK_SECRET_KEY"):
        secrets.reveal(project.pk, ["A"])
    use_keys("new", "older", "old")
    set_secret("B", "second")
    assert secrets.reveal(project.pk, ["A"]) == {"A": "first"}

    assert secrets.rotate() == (2, 1)
    assert secrets.rotate() == (2, 0)

    use_keys("new")
    assert secrets.reveal(project.pk, ["A", "B"]) == {"A": "first", "B": "second"}
    assert Secret.objects.get(name="A").updated_at == first.updated_at


def test_one_unreadable_secret_stops_the_whole_rotation(project, use_keys):
    set_secret("A", "first")
    use_keys("forgotten")
    set_secret("B", "second")
    use_keys("new", "old")
    before = stored()

    with pytest.raises(Conflict, match=r"1 of 2 secrets .* default/B\."):
        secrets.rotate()

    assert stored() == before


def test_a_rotation_that_breaks_off_changes_nothing(project, use_keys, monkeypatch):
    set_secret("A", "first")
    set_secret("B", "second")
    use_keys("new", "old")
    before, results = stored(), ["v1:first"]
    monkeypatch.setattr(encryption, "encrypt", lambda *_: results.pop())

    with pytest.raises(IndexError):
        secrets.rotate()

    assert stored() == before


def test_a_rotation_undoes_no_write_made_beside_it(project, use_keys):
    names = [f"S{number}" for number in range(30)]
    for name in names:
        set_secret(name, "before")
    use_keys("new", "old")

    def write():
        for name in reversed(names):
            set_secret(name, "after")
        connection.close()

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        secrets.rotate()
        writing.result()

    use_keys("new")
    assert secrets.reveal(project.pk, names) == dict.fromkeys(names, "after")
