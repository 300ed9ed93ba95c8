import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import tickwork.core.models.fields
import tickwork.core.models.projects


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="AdminLink",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("expires_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Forward",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("project", tickwork.core.models.fields.NameField(max_length=128, unique=True)),
                ("identity", models.CharField(max_length=32)),
                ("url", models.CharField(max_length=300)),
                ("shard", models.PositiveSmallIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Guesses",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("count", models.IntegerField(default=0)),
                ("expires_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Hold",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("placed_by", tickwork.core.models.fields.ClippedField(default="", max_length=150)),
                ("placed_at", models.DateTimeField()),
                ("reason", tickwork.core.models.fields.ClippedField(default="", max_length=500)),
            ],
        ),
        migrations.CreateModel(
            name="JournalCursor",
            fields=[
                ("journal_id", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("file", models.PositiveBigIntegerField(default=0)),
                ("offset", models.PositiveBigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Limit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("capacity", models.PositiveIntegerField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Node",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", tickwork.core.models.fields.NameField(max_length=128, unique=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("alive", "Alive"),
                            ("stopped", "Stopped"),
                            ("crashed", "Crashed"),
                        ],
                        max_length=16,
                    ),
                ),
                ("own_groups", models.JSONField(default=list)),
                ("moved", models.BooleanField(default=False)),
                ("slots", models.PositiveIntegerField()),
                ("cpus", models.FloatField(default=0)),
                ("memory", models.PositiveBigIntegerField(default=0)),
                ("enforcement", models.CharField(default="watch", max_length=8)),
                ("allowed_users", models.JSONField(default=list)),
                ("isolates_tasks", models.BooleanField()),
                ("host", tickwork.core.models.fields.ClippedField(default="", max_length=255)),
                ("pid", models.PositiveIntegerField()),
                ("incarnation", models.CharField(max_length=64)),
                ("site", models.CharField(max_length=128)),
                ("started_at", models.DateTimeField()),
                ("crashes", models.PositiveIntegerField(default=0)),
                ("drained", models.BooleanField(default=False)),
                (
                    "drained_by",
                    tickwork.core.models.fields.ClippedField(default="", max_length=150),
                ),
                ("drained_at", models.DateTimeField(null=True)),
                ("leaving", models.BooleanField(default=False)),
                ("mismatch", tickwork.core.models.fields.ClippedField(default="", max_length=500)),
                ("beats", models.PositiveBigIntegerField(default=0)),
                ("beat_at", models.DateTimeField()),
                ("load_average", models.FloatField(null=True)),
                ("disk_free", models.PositiveBigIntegerField(null=True)),
                ("disk_size", models.PositiveBigIntegerField(null=True)),
                ("lease", models.FloatField()),
                ("max_silence", models.FloatField()),
                ("redis_id", models.CharField(default="", max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="NodeGroup",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", tickwork.core.models.fields.NameField(max_length=128, unique=True)),
            ],
        ),
        migrations.CreateModel(
            name="Project",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", tickwork.core.models.fields.NameField(max_length=128, unique=True)),
                (
                    "identity",
                    models.CharField(
                        default=tickwork.core.models.projects.new_identity, max_length=32
                    ),
                ),
                (
                    "presence",
                    models.CharField(
                        choices=[
                            ("here", "Here"),
                            ("leaving", "Leaving"),
                            ("arriving", "Arriving"),
                            ("hidden", "Hidden"),
                        ],
                        default="here",
                        max_length=8,
                    ),
                ),
                ("groups", models.JSONField(null=True)),
                ("users", models.JSONField(null=True)),
                ("os_user", tickwork.core.models.fields.NameField(default="", max_length=64)),
                ("weight", models.PositiveIntegerField(default=1)),
                ("max_running", models.PositiveIntegerField(null=True)),
                ("max_cpus", models.FloatField(null=True)),
                ("max_memory", models.PositiveBigIntegerField(null=True)),
                ("max_queued", models.PositiveIntegerField(null=True)),
                ("max_tasks", models.PositiveIntegerField(null=True)),
                ("max_stored", models.PositiveBigIntegerField(null=True)),
                ("max_priority", models.PositiveSmallIntegerField(null=True)),
                ("max_rate", models.PositiveIntegerField(null=True)),
                ("retention", tickwork.core.models.fields.JsonField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("paused", "Paused"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                            ("crashed", "Crashed"),
                            ("skipped", "Skipped"),
                            ("missed", "Missed"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("exit_code", "Exit Code"),
                            ("signal", "Signal"),
                            ("timeout", "Timeout"),
                            ("memory", "Memory"),
                            ("start_error", "Start Error"),
                            ("output", "Output"),
                            ("node_lost", "Node Lost"),
                            ("requested", "Requested"),
                            ("shutdown", "Shutdown"),
                            ("task_deleted", "Task Deleted"),
                            ("overlap", "Overlap"),
                            ("max_queued", "Max Queued"),
                            ("quota", "Quota"),
                            ("misfire", "Misfire"),
                            ("calendar", "Calendar"),
                            ("upstream", "Upstream"),
                            ("children", "Children"),
                        ],
                        default="",
                        max_length=16,
                    ),
                ),
                ("reason", tickwork.core.models.fields.ClippedField(default="", max_length=500)),
                (
                    "wanted",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("paused", "Paused"),
                            ("stopped", "Stopped"),
                        ],
                        default="running",
                        max_length=16,
                    ),
                ),
                ("planned_at", models.DateTimeField(null=True)),
                ("due_at", models.DateTimeField()),
                ("count", models.PositiveBigIntegerField(default=1)),
                (
                    "requested_by",
                    tickwork.core.models.fields.ClippedField(default="", max_length=150),
                ),
                ("requested_at", models.DateTimeField(null=True)),
                ("priority", models.PositiveSmallIntegerField(null=True)),
                ("max_priority", models.PositiveSmallIntegerField(null=True)),
                ("not_before", models.DateTimeField(null=True)),
                ("params", tickwork.core.models.fields.JsonField(default=dict)),
                ("step", tickwork.core.models.fields.NameField(default="", max_length=128)),
                ("shard", models.PositiveIntegerField(null=True)),
                ("shards", models.PositiveIntegerField(null=True)),
                ("outputs", tickwork.core.models.fields.JsonField(default=dict)),
                ("fault", tickwork.core.models.fields.ClippedField(default="", max_length=500)),
                ("when", models.CharField(default="success", max_length=8)),
                ("waiting_for", models.PositiveIntegerField(default=0)),
                (
                    "upstream",
                    models.CharField(
                        choices=[
                            ("succeeded", "Succeeded"),
                            ("skipped", "Skipped"),
                            ("failed", "Failed"),
                        ],
                        default="",
                        max_length=16,
                    ),
                ),
                ("has_dependants", models.BooleanField(default=False)),
                ("attempt_count", models.PositiveIntegerField(default=0)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "counted",
                    models.PositiveSmallIntegerField(
                        choices=[(0, "No"), (1, "Yes"), (2, "But For Late Result")], default=0
                    ),
                ),
                (
                    "carries_on",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tickwork.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RollupTurn",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Schema",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("version", models.PositiveIntegerField()),
                ("oldest_served", models.PositiveIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Shard",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("block", models.PositiveBigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Authenticator",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("ciphertext", models.CharField(max_length=128)),
                ("used_step", models.BigIntegerField()),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Definition",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("task_name", tickwork.core.models.fields.NameField(max_length=128)),
                ("number", models.PositiveIntegerField(null=True)),
                ("step", tickwork.core.models.fields.NameField(default="", max_length=128)),
                ("json", models.TextField()),
                ("author", tickwork.core.models.fields.ClippedField(default="", max_length=150)),
                ("created_at", models.DateTimeField()),
                (
                    "workflow",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="steps",
                        to="tickwork.definition",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="tickwork.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("node_crashed", "Node Crashed"),
                            ("node_moved", "Node Moved"),
                            ("no_node", "No Node"),
                            ("unplanned", "Unplanned"),
                            ("runs_freed", "Runs Freed"),
                            ("bad_schedule", "Bad Schedule"),
                            ("held", "Held"),
                            ("released", "Released"),
                        ],
                        max_length=32,
                    ),
                ),
                ("subject", tickwork.core.models.fields.NameField(max_length=300)),
                ("message", tickwork.core.models.fields.ClippedField(default="", max_length=1000)),
                ("created_at", models.DateTimeField()),
                ("ongoing", models.BooleanField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["subject"], name="events_of_subject"),
                    models.Index(fields=["created_at"], name="events_by_age"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("ongoing", "kind", "subject"), name="condition_once"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Identity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("is_superuser_from_groups", models.BooleanField(default=False)),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="identity",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", tickwork.core.models.fields.NameField(default="", max_length=255)),
                ("is_owned", models.BooleanField(default=False)),
                ("name", tickwork.core.models.fields.NameField(max_length=128)),
                ("created_at", models.DateTimeField()),
                ("deleted_at", models.DateTimeField(null=True)),
                ("paused", models.BooleanField(default=False)),
                ("paused_by", tickwork.core.models.fields.ClippedField(default="", max_length=150)),
                ("paused_at", models.DateTimeField(null=True)),
                (
                    "pause_reason",
                    tickwork.core.models.fields.ClippedField(default="", max_length=500),
                ),
                ("paused_until", models.DateTimeField(null=True)),
                ("next_at", models.DateTimeField(db_index=True, null=True)),
                ("frozen_next_at", models.DateTimeField(null=True)),
                ("planned_until", models.DateTimeField(null=True)),
                ("runs_planned", models.PositiveBigIntegerField(default=0)),
                (
                    "schedule_error",
                    tickwork.core.models.fields.ClippedField(default="", max_length=500),
                ),
                ("applied_version", models.PositiveIntegerField(null=True)),
                ("drift", tickwork.core.models.fields.ClippedField(default="", max_length=500)),
                (
                    "definition",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tickwork.definition",
                    ),
                ),
                (
                    "limit",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, to="tickwork.limit"
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="tickwork.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LockUse",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", tickwork.core.models.fields.NameField(max_length=128)),
                (
                    "by",
                    models.CharField(
                        choices=[("job", "Job"), ("workflow", "Workflow"), ("step", "Step")],
                        db_index=True,
                        max_length=8,
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tickwork.task",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="NodeReading",
            fields=[
                (
                    "node",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="tickwork.node",
                    ),
                ),
                ("unshipped_bytes", models.PositiveBigIntegerField(default=0)),
                ("stalled_since", models.DateTimeField(null=True)),
                ("lock_waits", models.PositiveBigIntegerField(default=0)),
                ("lock_wait_seconds", models.FloatField(default=0)),
            ],
        ),
        migrations.AddField(
            model_name="node",
            name="groups",
            field=models.ManyToManyField(related_name="nodes", to="tickwork.nodegroup"),
        ),
        migrations.CreateModel(
            name="Total",
            fields=[
                (
                    "project",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="tickwork.project",
                    ),
                ),
                ("counts", tickwork.core.models.fields.JsonField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Move",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", tickwork.core.models.fields.NameField(max_length=128)),
                (
                    "stage",
                    models.CharField(
                        choices=[
                            ("freezing", "Freezing"),
                            ("exported", "Exported"),
                            ("handed_over", "Handed Over"),
                            ("cancelled", "Cancelled"),
                            ("importing", "Importing"),
                            ("imported", "Imported"),
                            ("started", "Started"),
                            ("discarded", "Discarded"),
                        ],
                        max_length=16,
                    ),
                ),
                ("changed_at", models.DateTimeField()),
                ("last_run", models.PositiveBigIntegerField(default=0)),
                ("last_fence", models.PositiveBigIntegerField(default=0)),
                ("key", models.CharField(max_length=32)),
                ("fingerprint", models.CharField(default="", max_length=64)),
                ("receipt", models.CharField(default="", max_length=64)),
                (
                    "project",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="tickwork.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Member",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("viewer", "Viewer"),
                            ("operator", "Operator"),
                            ("editor", "Editor"),
                            ("admin", "Admin"),
                        ],
                        max_length=16,
                    ),
                ),
                ("is_from_groups", models.BooleanField(default=False)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memberships",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="members",
                        to="tickwork.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Lock",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", tickwork.core.models.fields.NameField(max_length=128)),
                ("capacity", models.PositiveIntegerField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="tickwork.project"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="limit",
            name="project",
            field=models.OneToOneField(
                db_constraint=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="gate",
                to="tickwork.project",
            ),
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("viewer", "Viewer"),
                            ("operator", "Operator"),
                            ("editor", "Editor"),
                            ("admin", "Admin"),
                        ],
                        max_length=16,
                    ),
                ),
                ("username", models.CharField(max_length=150)),
                ("expires_at", models.DateTimeField()),
                (
                    "inviter",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="invitations",
                        to="tickwork.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="IdempotencyKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key_digest", models.CharField(max_length=64)),
                ("request_digest", models.CharField(max_length=64)),
                ("run_ids", models.JSONField()),
                ("created_at", models.DateTimeField(db_index=True)),
                (
                    "project",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="tickwork.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Channel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", tickwork.core.models.fields.NameField(max_length=128)),
                ("kind", tickwork.core.models.fields.ClippedField(default="", max_length=64)),
                ("ciphertext", models.TextField()),
                ("events", models.JSONField(null=True)),
                ("tasks", models.JSONField(default=list)),
                ("tags", models.JSONField(default=list)),
                ("remind_every", models.FloatField(null=True)),
                ("busy_until", models.DateTimeField(null=True)),
                (
                    "updated_by",
                    tickwork.core.models.fields.ClippedField(default="", max_length=150),
                ),
                ("updated_at", models.DateTimeField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="tickwork.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Calendar",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", tickwork.core.models.fields.NameField(default="", max_length=255)),
                ("is_owned", models.BooleanField(default=False)),
                ("name", tickwork.core.models.fields.NameField(max_length=128)),
                ("json", models.TextField()),
                ("applied_json", models.TextField(default="")),
                (
                    "updated_by",
                    tickwork.core.models.fields.ClippedField(default="", max_length=150),
                ),
                ("updated_at", models.DateTimeField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="tickwork.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Blob",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("checksum", models.CharField(max_length=64, null=True)),
                ("size", models.PositiveBigIntegerField(default=0)),
                ("created_at", models.DateTimeField()),
                (
                    "project",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="tickwork.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("project_name", tickwork.core.models.fields.NameField(default="", max_length=128)),
                ("at", models.DateTimeField()),
                ("actor", tickwork.core.models.fields.ClippedField(default="", max_length=160)),
                (
                    "via",
                    models.CharField(
                        choices=[
                            ("console", "Console"),
                            ("api", "API"),
                            ("command_line", "Command line"),
                            ("system", "Tickwork"),
                        ],
                        max_length=16,
                    ),
                ),
                ("address", tickwork.core.models.fields.ClippedField(default="", max_length=100)),
                ("action", models.CharField(max_length=40)),
                ("subject", tickwork.core.models.fields.ClippedField(default="", max_length=200)),
                ("before", tickwork.core.models.fields.JsonField(default=dict)),
                ("after", tickwork.core.models.fields.JsonField(default=dict)),
                (
                    "project",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tickwork.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("event", models.CharField(max_length=16)),
                ("subject", tickwork.core.models.fields.NameField(max_length=300)),
                ("ongoing", models.BooleanField(null=True)),
                ("summary", tickwork.core.models.fields.ClippedField(default="", max_length=1000)),
                ("cases", models.JSONField(default=list)),
                ("count", models.PositiveBigIntegerField(default=1)),
                ("opened_at", models.DateTimeField()),
                ("seen_at", models.DateTimeField()),
                ("closed_at", models.DateTimeField(db_index=True, null=True)),
                (
                    "acknowledged_by",
                    tickwork.core.models.fields.ClippedField(default="", max_length=150),
                ),
                ("acknowledged_at", models.DateTimeField(null=True)),
                (
                    "project",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="tickwork.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="QueueEntry",
            fields=[
                ("millicpus", models.PositiveIntegerField(default=0)),
                ("memory", models.PositiveBigIntegerField(default=0)),
                ("locks", models.CharField(default="", max_length=2100)),
                (
                    "run",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="entry",
                        serialize=False,
                        to="tickwork.run",
                    ),
                ),
                (
                    "stage",
                    models.CharField(
                        choices=[("delayed", "Delayed"), ("parked", "Parked"), ("ready", "Ready")],
                        max_length=8,
                    ),
                ),
                ("lane", tickwork.core.models.fields.NameField(max_length=25)),
                ("target", tickwork.core.models.fields.NameField(max_length=140)),
                ("user", tickwork.core.models.fields.NameField(max_length=64)),
                ("rank", models.SmallIntegerField()),
                ("due_at", models.DateTimeField()),
                ("not_before", models.DateTimeField(db_index=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="SparedLog",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="tickwork.run",
                    ),
                ),
                ("finished_at", models.DateTimeField()),
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="definition",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                to="tickwork.definition",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="limit",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                to="tickwork.limit",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="parent",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="children",
                to="tickwork.run",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="project",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                to="tickwork.project",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="task",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="runs",
                to="tickwork.task",
            ),
        ),
        migrations.CreateModel(
            name="Edge",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tickwork.run",
                    ),
                ),
                (
                    "upstream",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tickwork.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="QueueTurn",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("counted", models.PositiveBigIntegerField(default=0)),
                ("counted_at", models.DateTimeField(null=True)),
                ("added", models.PositiveBigIntegerField(default=0)),
                (
                    "project",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tickwork.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RecoveryCode",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                (
                    "authenticator",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="recovery_codes",
                        to="tickwork.authenticator",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ResetLink",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("expires_at", models.DateTimeField()),
                (
                    "issuer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Rollup",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "scope",
                    models.CharField(
                        choices=[
                            ("project", "Project"),
                            ("task", "Task"),
                            ("node", "Node"),
                            ("group", "Group"),
                        ],
                        max_length=8,
                    ),
                ),
                ("name", tickwork.core.models.fields.NameField(max_length=128)),
                ("span", models.PositiveIntegerField()),
                ("start", models.BigIntegerField()),
                ("counts", tickwork.core.models.fields.JsonField(default=dict)),
                ("executions", models.PositiveBigIntegerField(default=0)),
                ("succeeded", models.PositiveBigIntegerField(default=0)),
                ("failed", models.PositiveBigIntegerField(default=0)),
                ("crashed", models.PositiveBigIntegerField(default=0)),
                ("duration_ms", models.PositiveBigIntegerField(default=0)),
                (
                    "project",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="tickwork.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Script",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", tickwork.core.models.fields.NameField(max_length=128)),
                ("latest", models.PositiveIntegerField(default=0)),
                ("source", tickwork.core.models.fields.NameField(default="", max_length=255)),
                ("applied_checksum", models.CharField(default="", max_length=64)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="tickwork.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ScriptVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("author", tickwork.core.models.fields.ClippedField(default="", max_length=150)),
                ("created_at", models.DateTimeField()),
                (
                    "blob",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="tickwork.blob"
                    ),
                ),
                (
                    "script",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="versions",
                        to="tickwork.script",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("millicpus", models.PositiveIntegerField(default=0)),
                ("memory", models.PositiveBigIntegerField(default=0)),
                ("locks", models.CharField(default="", max_length=2100)),
                ("number", models.PositiveIntegerField()),
                ("token", models.CharField(max_length=32, unique=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("paused", "Paused"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                            ("crashed", "Crashed"),
                            ("skipped", "Skipped"),
                            ("missed", "Missed"),
                        ],
                        default="running",
                        max_length=16,
                    ),
                ),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("exit_code", "Exit Code"),
                            ("signal", "Signal"),
                            ("timeout", "Timeout"),
                            ("memory", "Memory"),
                            ("start_error", "Start Error"),
                            ("output", "Output"),
                            ("node_lost", "Node Lost"),
                            ("requested", "Requested"),
                            ("shutdown", "Shutdown"),
                            ("task_deleted", "Task Deleted"),
                            ("overlap", "Overlap"),
                            ("max_queued", "Max Queued"),
                            ("quota", "Quota"),
                            ("misfire", "Misfire"),
                            ("calendar", "Calendar"),
                            ("upstream", "Upstream"),
                            ("children", "Children"),
                        ],
                        default="",
                        max_length=16,
                    ),
                ),
                ("reason", tickwork.core.models.fields.ClippedField(default="", max_length=500)),
                ("exit_code", models.IntegerField(null=True)),
                (
                    "late_result",
                    tickwork.core.models.fields.ClippedField(default="", max_length=500),
                ),
                ("started_at", models.DateTimeField()),
                ("finished_at", models.DateTimeField(null=True)),
                ("times_out_at", models.DateTimeField(null=True)),
                ("paused_at", models.DateTimeField(null=True)),
                ("progress", models.FloatField(null=True)),
                (
                    "progress_note",
                    tickwork.core.models.fields.ClippedField(default="", max_length=200),
                ),
                ("cpu_seconds", models.FloatField(null=True)),
                ("peak_memory", models.PositiveBigIntegerField(null=True)),
                ("log_chunks", models.PositiveIntegerField(null=True)),
                ("log_expired", models.BooleanField(default=False)),
                (
                    "counted",
                    models.PositiveSmallIntegerField(
                        choices=[(0, "No"), (1, "Yes"), (2, "But For Late Result")], default=0
                    ),
                ),
                (
                    "node",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="attempts",
                        to="tickwork.node",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="attempts",
                        to="tickwork.run",
                    ),
                ),
                (
                    "script_version",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="tickwork.scriptversion",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Secret",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", tickwork.core.models.fields.NameField(max_length=128)),
                ("ciphertext", models.TextField()),
                (
                    "updated_by",
                    tickwork.core.models.fields.ClippedField(default="", max_length=150),
                ),
                ("updated_at", models.DateTimeField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="tickwork.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Service",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[("monitor", "Monitor"), ("web", "Web"), ("worker", "Worker")],
                        max_length=16,
                    ),
                ),
                ("name", tickwork.core.models.fields.ClippedField(default="", max_length=200)),
                ("beat_at", models.DateTimeField()),
                ("alive_until", models.DateTimeField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("role", "name"), name="service_name_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Signal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("paused", "Paused"),
                            ("resumed", "Resumed"),
                            ("stopped", "Stopped"),
                            ("withdrawn", "Withdrawn"),
                            ("replaced", "Replaced"),
                            ("timed_out", "Timed Out"),
                        ],
                        max_length=16,
                    ),
                ),
                ("sent_by", tickwork.core.models.fields.ClippedField(default="", max_length=150)),
                ("reason", tickwork.core.models.fields.ClippedField(default="", max_length=500)),
                ("sent_at", models.DateTimeField()),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="signals",
                        to="tickwork.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Silence",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("task", tickwork.core.models.fields.NameField(default="", max_length=128)),
                ("tag", tickwork.core.models.fields.NameField(default="", max_length=64)),
                ("event", models.CharField(default="", max_length=16)),
                ("reason", tickwork.core.models.fields.ClippedField(default="", max_length=500)),
                (
                    "created_by",
                    tickwork.core.models.fields.ClippedField(default="", max_length=150),
                ),
                ("created_at", models.DateTimeField()),
                ("until", models.DateTimeField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="tickwork.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Storage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("quota", models.PositiveBigIntegerField()),
                ("used", models.BigIntegerField(default=0)),
                ("is_counted", models.BooleanField(default=False)),
                ("recounts", models.PositiveIntegerField(default=0)),
                (
                    "project",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tickwork.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Sweep",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("progress", tickwork.core.models.fields.JsonField(default=dict)),
                (
                    "project",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tickwork.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tag",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", tickwork.core.models.fields.NameField(db_index=True, max_length=64)),
                (
                    "task",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="tags",
                        to="tickwork.task",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", tickwork.core.models.fields.NameField(max_length=128)),
                ("digest", models.CharField(max_length=64, unique=True)),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("viewer", "Viewer"),
                            ("operator", "Operator"),
                            ("editor", "Editor"),
                            ("admin", "Admin"),
                        ],
                        default="",
                        max_length=16,
                    ),
                ),
                (
                    "created_by",
                    tickwork.core.models.fields.ClippedField(default="", max_length=150),
                ),
                ("created_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField(null=True)),
                ("last_used_at", models.DateTimeField(null=True)),
                (
                    "project",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to="tickwork.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="BlobPart",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("data", models.BinaryField()),
                (
                    "blob",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="parts",
                        to="tickwork.blob",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("blob", "number"), name="blob_part_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("message_id", models.UUIDField(default=uuid.uuid4)),
                ("event", models.CharField(max_length=16)),
                ("is_reminder", models.BooleanField(default=False)),
                ("message", tickwork.core.models.fields.JsonField(default=dict)),
                ("subject", tickwork.core.models.fields.NameField(max_length=300)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("delivered", "Delivered"),
                            ("failed", "Failed"),
                            ("silenced", "Silenced"),
                            ("shared", "Shared"),
                        ],
                        max_length=16,
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("next_at", models.DateTimeField()),
                ("tries", models.PositiveIntegerField(default=0)),
                ("errors", models.JSONField(default=list)),
                ("delivered_at", models.DateTimeField(null=True)),
                (
                    "alert",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="tickwork.alert",
                    ),
                ),
                (
                    "channel",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="tickwork.channel",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["channel"], name="deliveries_of_channel"),
                    models.Index(fields=["state", "next_at"], name="deliveries_due"),
                    models.Index(
                        fields=["channel", "state", "subject"], name="deliveries_in_order"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="ForwardedRuns",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("stretch", models.PositiveBigIntegerField()),
                ("bits", models.BinaryField()),
                (
                    "forward",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="tickwork.forward"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("stretch", "forward"), name="stretch_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Listing",
            fields=[
                (
                    "task",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        serialize=False,
                        to="tickwork.task",
                    ),
                ),
                ("group", tickwork.core.models.fields.NameField(db_index=True, max_length=128)),
                ("words", models.TextField()),
                ("expects_success", models.BooleanField(db_default=False)),
                ("is_failing", models.BooleanField(db_default=False, db_index=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["expects_success", "task"], name="listings_expecting")
                ],
            },
        ),
        migrations.CreateModel(
            name="LogChunk",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("seq", models.PositiveIntegerField()),
                ("at", models.DateTimeField()),
                (
                    "stream",
                    models.CharField(
                        choices=[("stdout", "Stdout"), ("stderr", "Stderr"), ("system", "System")],
                        max_length=8,
                    ),
                ),
                ("thread", tickwork.core.models.fields.ClippedField(default="", max_length=100)),
                ("text", models.TextField()),
                ("lines_so_far", models.PositiveBigIntegerField(null=True)),
                ("gap_from", models.PositiveIntegerField(null=True)),
                ("left_out", models.PositiveBigIntegerField(null=True)),
                (
                    "attempt",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="chunks",
                        to="tickwork.attempt",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("attempt", "seq"), name="log_chunk_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Need",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("task", "Task"),
                            ("script", "Script"),
                            ("secret", "Secret"),
                            ("calendar", "Calendar"),
                        ],
                        max_length=16,
                    ),
                ),
                ("name", tickwork.core.models.fields.NameField(max_length=128)),
                (
                    "task",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="needs",
                        to="tickwork.task",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["kind", "name"], name="needs_by_name")],
            },
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                fields=["project", "deleted_at", "paused", "paused_at"], name="tasks_by_pause"
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["project", "schedule_error"], name="tasks_by_error"),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="task_name_once"),
        ),
        migrations.AddConstraint(
            model_name="member",
            constraint=models.UniqueConstraint(fields=("user", "project"), name="member_once"),
        ),
        migrations.AddConstraint(
            model_name="lock",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="lock_name_once"),
        ),
        migrations.AddConstraint(
            model_name="idempotencykey",
            constraint=models.UniqueConstraint(fields=("project", "key_digest"), name="key_once"),
        ),
        migrations.AddIndex(
            model_name="definition",
            index=models.Index(fields=["project"], name="definitions_of_project"),
        ),
        migrations.AddConstraint(
            model_name="definition",
            constraint=models.UniqueConstraint(
                fields=("project", "task_name", "number"), name="definition_number_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="channel",
            constraint=models.UniqueConstraint(
                fields=("project", "name"), name="channel_name_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="calendar",
            constraint=models.UniqueConstraint(
                fields=("project", "name"), name="calendar_name_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="blob",
            constraint=models.UniqueConstraint(fields=("project", "checksum"), name="blob_once"),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(fields=["project"], name="audit_of_project"),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(fields=["project", "at"], name="audit_by_project_and_age"),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(fields=["at"], name="audit_by_age"),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(fields=["actor", "at"], name="audit_by_actor_and_age"),
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(fields=["project", "ongoing"], name="alerts_by_state"),
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(fields=["project"], name="alerts_of_project"),
        ),
        migrations.AddConstraint(
            model_name="alert",
            constraint=models.UniqueConstraint(
                fields=("ongoing", "subject", "event", "project"), name="alert_open_once"
            ),
        ),
        migrations.AddField(
            model_name="queueentry",
            name="limit",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                to="tickwork.limit",
            ),
        ),
        migrations.AddField(
            model_name="queueentry",
            name="project",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.project",
            ),
        ),
        migrations.AddField(
            model_name="sparedlog",
            name="project",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.project",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["project"], name="runs_of_project"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["task"], name="runs_of_task"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["parent"], name="runs_of_parent"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["task", "state"], name="runs_of_task_by_state"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["project", "state"], name="runs_of_project_by_state"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["due_at"], name="runs_by_due_time"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["counted", "finished_at"], name="runs_to_count"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["project", "finished_at"], name="runs_to_expire"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["carries_on"], name="runs_by_source"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["definition"], name="runs_by_definition"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("task", "planned_at"), name="due_time_once"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("finished_at", None),
                        ("state__in", ("waiting", "queued", "running", "paused")),
                    ),
                    models.Q(
                        models.Q(
                            ("state__in", ("waiting", "queued", "running", "paused")), _negated=True
                        ),
                        ("finished_at__isnull", False),
                    ),
                    _connector="OR",
                ),
                name="finished_runs_say_when",
            ),
        ),
        migrations.AddConstraint(
            model_name="edge",
            constraint=models.UniqueConstraint(fields=("run", "upstream"), name="edge_once"),
        ),
        migrations.AddIndex(
            model_name="rollup",
            index=models.Index(
                fields=["project", "scope", "span", "start"], name="rollups_by_time"
            ),
        ),
        migrations.AddConstraint(
            model_name="rollup",
            constraint=models.UniqueConstraint(
                fields=("project", "scope", "name", "span", "start"), name="rollup_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="script",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="script_name_once"),
        ),
        migrations.AddConstraint(
            model_name="scriptversion",
            constraint=models.UniqueConstraint(
                fields=("script", "number"), name="script_version_once"
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["finished_at"], name="attempts_by_end"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["counted", "late_result"], name="attempts_to_count"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["script_version"], name="attempts_by_script"),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(fields=("run", "number"), name="attempt_once"),
        ),
        migrations.AddConstraint(
            model_name="secret",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="secret_name_once"),
        ),
        migrations.AddIndex(
            model_name="queueentry",
            index=models.Index(
                fields=["stage", "target", "user", "rank", "due_at"], name="claim_order"
            ),
        ),
        migrations.AddIndex(
            model_name="queueentry",
            index=models.Index(fields=["limit", "stage", "rank", "due_at"], name="limit_order"),
        ),
        migrations.AddIndex(
            model_name="queueentry",
            index=models.Index(
                fields=["project", "stage", "rank", "due_at", "run"], name="project_order"
            ),
        ),
        migrations.AddIndex(
            model_name="queueentry",
            index=models.Index(
                fields=["project", "stage", "lane", "rank", "due_at", "run"], name="lane_order"
            ),
        ),
        migrations.AddIndex(
            model_name="sparedlog",
            index=models.Index(fields=["project", "finished_at"], name="spared_logs_by_age"),
        ),
    ]
