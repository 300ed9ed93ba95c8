"""A job that runs elsewhere, and reports by pings: a task's field `ping`."""

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer

from tickwork.spec.values import Duration, Pasted

# What only the scheduler that starts a job can honour.
WITHOUT_EFFECT = (
    *("broadcast", "bundle", "cpus", "image", "jitter", "locks", "max_runs", "memory"),
    *("on", "params", "registry_login", "retries", "secrets", "setup"),
)


class Ping(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    grace: Duration = Field(
        600, description="How long after a due time its first ping may come; at least 1 s."
    )
    command: Pasted | None = Field(
        None, description="What runs elsewhere. Tickwork runs it only once it takes the job over."
    )
    shell: Pasted | None = Field(None, description="The shell of that command.")

    @model_serializer(mode="wrap")
    def _as_written(self, dump: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        return {name: value for name, value in dump(self).items() if value is not None}


def why_not_run(task_name: str) -> str:
    return (
        f"{task_name} is a watched job: it runs elsewhere, and Tickwork cannot start it. "
        "Take it over first."
    )
