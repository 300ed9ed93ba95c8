"""The forms that browsers have sent, and their answers, so that each takes effect once.

An answer may hold a token or a session. It is encrypted under a digest of the request, with the
browser's cookies in it, which is stored nowhere: only the same request can read it.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from tickwork.common.digests import digest
from tickwork.core.db import encryption
from tickwork.core.db.database import BATCH_SIZE, retrying, statement_bytes, transactional
from tickwork.core.models import SentForm

ANSWER_KEPT_FOR = timedelta(minutes=15)
KEPT_FOR = timedelta(days=1)
_LABEL = "answer to a form"


@dataclass(frozen=True)
class Sending:
    form: str  # Which form, on which page of which browser.
    content: str  # What was in it.

    @property
    def key(self) -> str:
        return digest(f"{self.form} {self.content}")

    def rows(self) -> QuerySet[SentForm]:
        return SentForm.objects.filter(digest=digest(self.key))

    def new_row(self, now: datetime, answer: str | None = None) -> SentForm:
        return SentForm(form=digest(self.form), digest=digest(self.key), at=now, answer=answer)


@retrying
def begin(sending: Sending, now: datetime) -> bool:
    """Whether this request is the one to carry the form out."""
    try:
        with transaction.atomic():
            sending.new_row(now).save()
    except IntegrityError:
        return False
    return True


@retrying
def find(sending: Sending) -> SentForm | None:
    return sending.rows().first()


@retrying
def cancel(sending: Sending) -> None:
    """It changed nothing, so it may be sent again."""
    sending.rows().delete()


@transactional
def finish(sending: Sending, aliases: set[Sending], answer: str, now: datetime) -> None:
    """Keep the answer, also for `aliases`: the same request with the cookies that it was given."""
    if len(answer) > statement_bytes():
        answer = ""
    own = sending.rows().first()
    # To change a form, and then change it back, is a third request and not a repeat of the first.
    if own:
        earlier = SentForm.objects.filter(form=own.form, pk__lt=own.pk, answer__isnull=False)
        SentForm.objects.filter(pk__in=list(earlier.values_list("pk", flat=True))).delete()
    sending.rows().update(answer=_sealed(answer, sending))
    rows = [alias.new_row(now, _sealed(answer, alias)) for alias in aliases - {sending}]
    SentForm.objects.bulk_create(rows, ignore_conflicts=True)


def _sealed(answer: str, sending: Sending) -> str:
    return answer and encryption.encrypt(answer, sending.key, _LABEL)


def answer_of(row: SentForm, sending: Sending, now: datetime) -> str | None:
    if not row.answer or row.at <= now - ANSWER_KEPT_FOR:
        return None
    return encryption.decrypt(row.answer, [sending.key], _LABEL)


def expire(now: datetime) -> None:
    old = SentForm.objects.filter(at__lte=now - KEPT_FOR)
    while batch := list(old.values_list("pk", flat=True)[:BATCH_SIZE]):
        SentForm.objects.filter(pk__in=batch).delete()
    answered = SentForm.objects.filter(at__lte=now - ANSWER_KEPT_FOR).exclude(answer="")
    while batch := list(answered.values_list("pk", flat=True)[:BATCH_SIZE]):
        SentForm.objects.filter(pk__in=batch).update(answer="")
