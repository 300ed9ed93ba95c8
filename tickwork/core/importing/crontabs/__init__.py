"""From crontabs to tasks. Only `importing` needs Django, so a preview needs no server."""
