from django.http import HttpResponse

from webui.pages.shell import Visit, form_page


@form_page
def ask(request: Visit) -> HttpResponse:
    raise NotImplementedError
