from django.http import HttpResponse

from webui.pages.shell import Visit, page


@page
def lock_list(request: Visit) -> HttpResponse:
    raise NotImplementedError
