"""Generated clients name the security scheme."""

from webui.api.v1 import api


def test_the_scheme_keeps_its_released_name():
    assert list(api.get_openapi_schema()["components"]["securitySchemes"]) == ["Gate"]
