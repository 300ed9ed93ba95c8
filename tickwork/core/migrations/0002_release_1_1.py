import django.db.models.deletion
from django.db import migrations, models

import tickwork.core.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("tickwork", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Agent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("ephemeral", models.BooleanField(default=False)),
                ("joined_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="AppliedItem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=16)),
                ("name", tickwork.core.models.fields.NameField(max_length=128)),
                ("action", models.CharField(max_length=16)),
                (
                    "changed_fields",
                    tickwork.core.models.fields.ClippedField(default="", max_length=500),
                ),
                ("source", tickwork.core.models.fields.NameField(default="", max_length=255)),
                ("version", models.PositiveIntegerField(null=True)),
                ("given", tickwork.core.models.fields.JsonField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Apply",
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
                ("commit", models.CharField(default="", max_length=64)),
                ("is_dirty", models.BooleanField(default=False)),
                ("sources", models.JSONField(default=list)),
                ("restores", models.PositiveIntegerField(null=True)),
                ("summary", tickwork.core.models.fields.ClippedField(default="", max_length=500)),
                ("replaced_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="approval",
                        serialize=False,
                        to="tickwork.run",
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
                ("message", models.TextField()),
                ("barred", tickwork.core.models.fields.JsonField(default=dict)),
                ("is_pending", models.BooleanField(default=True)),
                ("times_out_at", models.DateTimeField(null=True)),
                ("paused_at", models.DateTimeField(null=True)),
                (
                    "decided_by",
                    tickwork.core.models.fields.ClippedField(default="", max_length=150),
                ),
                ("comment", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="Artifact",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("attempt_number", models.PositiveIntegerField()),
                ("name", tickwork.core.models.fields.NameField(max_length=500)),
                ("created_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="AwaitedSuccess",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("entry", models.CharField(max_length=64)),
                ("due_date", models.CharField(max_length=10)),
                ("source_name", tickwork.core.models.fields.NameField(max_length=257)),
                ("due_at", models.DateTimeField()),
                ("is_used", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="BlobUpload",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sender", models.CharField(max_length=32, unique=True)),
                ("checksum", models.CharField(max_length=64)),
                ("received", models.PositiveBigIntegerField(default=0)),
                ("bucket_upload", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="Bundle",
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
                ("latest", models.PositiveIntegerField(default=0)),
                ("applied_digest", models.CharField(default="", max_length=64)),
                ("deleted_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="BundleVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("digest", models.CharField(max_length=64)),
                ("files", models.PositiveIntegerField()),
                ("size", models.PositiveBigIntegerField()),
                ("author", tickwork.core.models.fields.ClippedField(default="", max_length=150)),
                ("by_superuser", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="CachedFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("checksum", models.CharField(max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="CircleLock",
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
            name="EventInput",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source_name", tickwork.core.models.fields.NameField(max_length=257)),
                ("outputs", tickwork.core.models.fields.JsonField(default=dict)),
                ("has_artifacts", models.BooleanField()),
            ],
        ),
        migrations.CreateModel(
            name="EventLock",
            fields=[
                (
                    "task",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="tickwork.task",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FileWatch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("node", tickwork.core.models.fields.NameField(max_length=128)),
                ("serial", models.PositiveBigIntegerField(default=0)),
                ("problem", tickwork.core.models.fields.ClippedField(default="", max_length=500)),
                ("reported_at", models.DateTimeField()),
                ("file_count", models.PositiveIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="JoinToken",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("groups", models.JSONField()),
                ("node_name", tickwork.core.models.fields.NameField(default="", max_length=128)),
                ("uses", models.PositiveIntegerField(null=True)),
                ("used", models.PositiveIntegerField(default=0)),
                ("ephemeral", models.BooleanField(default=False)),
                (
                    "created_by",
                    tickwork.core.models.fields.ClippedField(default="", max_length=150),
                ),
                ("created_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Listener",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(db_index=True, max_length=8)),
                (
                    "source_name",
                    tickwork.core.models.fields.NameField(
                        db_index=True, default="", max_length=257
                    ),
                ),
                ("when", models.CharField(default="", max_length=8)),
                ("target", tickwork.core.models.fields.NameField(default="", max_length=160)),
            ],
        ),
        migrations.CreateModel(
            name="LooseObject",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("bucket_key", models.CharField(max_length=160)),
                ("delete_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="OpenFailure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="OutputFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("attempt_number", models.PositiveIntegerField()),
                ("name", tickwork.core.models.fields.NameField(max_length=64)),
                ("text", models.TextField(default="")),
                ("size", models.PositiveBigIntegerField()),
                ("checksum", models.CharField(max_length=64)),
                ("too_long", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Pin",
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
                            ("bundle", "Bundle"),
                            ("secret", "Secret"),
                            ("calendar", "Calendar"),
                        ],
                        max_length=16,
                    ),
                ),
                ("name", tickwork.core.models.fields.NameField(max_length=128)),
            ],
        ),
        migrations.CreateModel(
            name="Refusal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("is_proven", models.BooleanField()),
                ("status", models.PositiveSmallIntegerField()),
                ("summary", tickwork.core.models.fields.ClippedField(default="", max_length=500)),
                ("reason", tickwork.core.models.fields.ClippedField(default="", max_length=500)),
                ("count", models.PositiveIntegerField(default=1)),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="SeenFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("path_digest", models.CharField(max_length=32)),
                ("path", models.TextField()),
                ("stamp", models.CharField(max_length=100)),
                ("sample", models.CharField(max_length=8)),
                ("disk", models.CharField(max_length=64)),
                ("run_id", models.BigIntegerField(db_index=True)),
                ("gone_at", models.DateTimeField(null=True)),
                ("was_taken_out", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="SentForm",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("form", models.CharField(db_index=True, max_length=64)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("at", models.DateTimeField(db_index=True)),
                ("answer", models.TextField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="StartEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=8)),
                ("summary", tickwork.core.models.fields.ClippedField(default="", max_length=500)),
                ("details", tickwork.core.models.fields.JsonField(default=dict)),
                ("key_digest", models.CharField(max_length=64, null=True)),
                ("flurry", models.CharField(default="", max_length=64)),
                ("is_copy", models.BooleanField(default=False)),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Tree",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                ("files", models.PositiveIntegerField()),
                ("size", models.PositiveBigIntegerField()),
                ("renewed_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="TreePack",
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
            name="Uptime",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("server", models.CharField(max_length=32)),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Watch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key_digest", models.CharField(max_length=64, unique=True)),
                ("ciphertext", models.CharField(max_length=128)),
                ("check_at", models.DateTimeField(db_index=True, null=True)),
                ("passed_by", tickwork.core.models.fields.JsonField(default=dict)),
                ("pinged_at", models.DateTimeField(null=True)),
                ("began_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("stray_at", models.DateTimeField(null=True)),
                ("frozen_until", models.DateTimeField(null=True)),
                ("early_log", models.TextField(default="")),
            ],
        ),
        migrations.AddField(
            model_name="alert",
            name="incident_key",
            field=models.CharField(db_default="", default="", max_length=255),
        ),
        migrations.AddField(
            model_name="attempt",
            name="folder",
            field=tickwork.core.models.fields.ClippedField(
                db_default="", default="", max_length=500
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="image_digest",
            field=tickwork.core.models.fields.ClippedField(
                db_default="", default="", max_length=80
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="is_cleaning_up",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="attempt",
            name="rid",
            field=models.CharField(max_length=36, null=True),
        ),
        migrations.AddField(
            model_name="attempt",
            name="user",
            field=tickwork.core.models.fields.ClippedField(
                db_default="", default="", max_length=150
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="window",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="blob",
            name="bucket_key",
            field=models.CharField(db_default="", default="", max_length=160),
        ),
        migrations.AddField(
            model_name="blob",
            name="holds_secret",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="definition",
            name="by_superuser",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="delivery",
            name="settled",
            field=tickwork.core.models.fields.JsonField(db_default="", default=dict),
        ),
        migrations.AddField(
            model_name="invitation",
            name="barred_users",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="node",
            name="boot",
            field=models.CharField(db_default="", default="", max_length=64),
        ),
        migrations.AddField(
            model_name="node",
            name="capabilities",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="node",
            name="confinement",
            field=models.CharField(db_default="", default="", max_length=16),
        ),
        migrations.AddField(
            model_name="node",
            name="is_boot_pending",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="node",
            name="kind",
            field=models.CharField(
                choices=[("trigger", "Trigger"), ("agent", "Agent")],
                db_default="trigger",
                default="trigger",
                max_length=8,
            ),
        ),
        migrations.AddField(
            model_name="node",
            name="removed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="node",
            name="revoked_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="node",
            name="upgrade_error",
            field=tickwork.core.models.fields.ClippedField(
                db_default="", default="", max_length=500
            ),
        ),
        migrations.AddField(
            model_name="node",
            name="upgrade_to",
            field=models.CharField(db_default="", default="", max_length=64),
        ),
        migrations.AddField(
            model_name="node",
            name="version",
            field=tickwork.core.models.fields.ClippedField(
                db_default="", default="", max_length=64
            ),
        ),
        migrations.AddField(
            model_name="project",
            name="has_editors_variable",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="project",
            name="variables",
            field=tickwork.core.models.fields.JsonField(db_default="", default=dict),
        ),
        migrations.AddField(
            model_name="queueentry",
            name="capability",
            field=models.CharField(db_default="", default="", max_length=32),
        ),
        migrations.AddField(
            model_name="run",
            name="cleanup_deadline",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="condition",
            field=tickwork.core.models.fields.JsonField(db_default="", default=dict),
        ),
        migrations.AddField(
            model_name="run",
            name="event",
            field=models.CharField(db_default="", default="", max_length=8),
        ),
        migrations.AddField(
            model_name="run",
            name="event_node",
            field=tickwork.core.models.fields.NameField(db_default="", default="", max_length=128),
        ),
        migrations.AddField(
            model_name="run",
            name="expired_upstreams",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="is_approval",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="is_backfill",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="item",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="lists",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="rerun_of",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.run",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="timezone",
            field=models.CharField(db_default="", default="", max_length=64),
        ),
        migrations.AddField(
            model_name="script",
            name="deleted_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="scriptversion",
            name="by_superuser",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="scriptversion",
            name="deleted_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="service",
            name="serves_agents_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="task",
            name="awaited_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="token",
            name="is_in_env_file",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="token",
            name="tasks",
            field=models.JSONField(null=True),
        ),
        migrations.AlterField(
            model_name="attempt",
            name="cause",
            field=models.CharField(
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
                    ("condition", "Condition"),
                    ("approved", "Approved"),
                    ("rejected", "Rejected"),
                    ("ping", "Ping"),
                    ("no_ping", "No Ping"),
                    ("outage", "Outage"),
                    ("max_failures", "Max Failures"),
                    ("paused", "Paused"),
                    ("params", "Params"),
                ],
                default="",
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="event",
            name="kind",
            field=models.CharField(
                choices=[
                    ("node_crashed", "Node Crashed"),
                    ("node_moved", "Node Moved"),
                    ("no_node", "No Node"),
                    ("unplanned", "Unplanned"),
                    ("runs_freed", "Runs Freed"),
                    ("unannounced", "Unannounced"),
                    ("bad_schedule", "Bad Schedule"),
                    ("held", "Held"),
                    ("released", "Released"),
                ],
                max_length=32,
            ),
        ),
        migrations.AlterField(
            model_name="need",
            name="kind",
            field=models.CharField(
                choices=[
                    ("task", "Task"),
                    ("script", "Script"),
                    ("bundle", "Bundle"),
                    ("secret", "Secret"),
                    ("calendar", "Calendar"),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="run",
            name="cause",
            field=models.CharField(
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
                    ("condition", "Condition"),
                    ("approved", "Approved"),
                    ("rejected", "Rejected"),
                    ("ping", "Ping"),
                    ("no_ping", "No Ping"),
                    ("outage", "Outage"),
                    ("max_failures", "Max Failures"),
                    ("paused", "Paused"),
                    ("params", "Params"),
                ],
                default="",
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="run",
            name="upstream",
            field=models.CharField(
                choices=[
                    ("not_taken", "Not Taken"),
                    ("succeeded", "Succeeded"),
                    ("skipped", "Skipped"),
                    ("failed", "Failed"),
                ],
                default="",
                max_length=16,
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["finished_at", "rid", "node"], name="open_attempts"),
        ),
        migrations.AddIndex(
            model_name="blob",
            index=models.Index(fields=["created_at"], name="blobs_by_age"),
        ),
        migrations.AddIndex(
            model_name="node",
            index=models.Index(fields=["state"], name="nodes_by_state"),
        ),
        migrations.AddIndex(
            model_name="node",
            index=models.Index(fields=["removed_at"], name="nodes_by_removal"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["project", "next_at"], name="tasks_by_next_time"),
        ),
        migrations.AddField(
            model_name="agent",
            name="node",
            field=models.OneToOneField(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="agent",
                to="tickwork.node",
            ),
        ),
        migrations.AddField(
            model_name="applieditem",
            name="project",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                to="tickwork.project",
            ),
        ),
        migrations.AddField(
            model_name="apply",
            name="project",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                to="tickwork.project",
            ),
        ),
        migrations.AddField(
            model_name="applieditem",
            name="apply",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="items",
                to="tickwork.apply",
            ),
        ),
        migrations.AddField(
            model_name="approval",
            name="outermost",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.run",
            ),
        ),
        migrations.AddField(
            model_name="approval",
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
            model_name="artifact",
            name="blob",
            field=models.ForeignKey(
                db_constraint=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="tickwork.blob",
            ),
        ),
        migrations.AddField(
            model_name="artifact",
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
            model_name="artifact",
            name="run",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.run",
            ),
        ),
        migrations.AddField(
            model_name="awaitedsuccess",
            name="source",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.run",
            ),
        ),
        migrations.AddField(
            model_name="awaitedsuccess",
            name="task",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.task",
            ),
        ),
        migrations.AddField(
            model_name="blobupload",
            name="blob",
            field=models.OneToOneField(
                db_constraint=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="tickwork.blob",
            ),
        ),
        migrations.AddField(
            model_name="bundle",
            name="project",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                to="tickwork.project",
            ),
        ),
        migrations.AddField(
            model_name="bundleversion",
            name="bundle",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="versions",
                to="tickwork.bundle",
            ),
        ),
        migrations.AddField(
            model_name="cachedfile",
            name="agent",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="tickwork.agent",
            ),
        ),
        migrations.AddField(
            model_name="eventinput",
            name="run",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.run",
            ),
        ),
        migrations.AddField(
            model_name="eventinput",
            name="source",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.run",
            ),
        ),
        migrations.AddField(
            model_name="filewatch",
            name="task",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.task",
            ),
        ),
        migrations.AddField(
            model_name="agent",
            name="join_token",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="agents",
                to="tickwork.jointoken",
            ),
        ),
        migrations.AddField(
            model_name="listener",
            name="source",
            field=models.ForeignKey(
                db_constraint=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.task",
            ),
        ),
        migrations.AddField(
            model_name="listener",
            name="task",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.task",
            ),
        ),
        migrations.AddField(
            model_name="openfailure",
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
            model_name="openfailure",
            name="run",
            field=models.OneToOneField(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.run",
            ),
        ),
        migrations.AddField(
            model_name="openfailure",
            name="task",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.task",
            ),
        ),
        migrations.AddField(
            model_name="outputfile",
            name="run",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.run",
            ),
        ),
        migrations.AddField(
            model_name="pin",
            name="bundle_version",
            field=models.ForeignKey(
                db_constraint=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.bundleversion",
            ),
        ),
        migrations.AddField(
            model_name="pin",
            name="definition",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.definition",
            ),
        ),
        migrations.AddField(
            model_name="pin",
            name="run",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.run",
            ),
        ),
        migrations.AddField(
            model_name="pin",
            name="script_version",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.scriptversion",
            ),
        ),
        migrations.AddField(
            model_name="refusal",
            name="task",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.task",
            ),
        ),
        migrations.AddField(
            model_name="seenfile",
            name="watch",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.filewatch",
            ),
        ),
        migrations.AddField(
            model_name="startevent",
            name="body",
            field=models.ForeignKey(
                db_constraint=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="tickwork.blob",
            ),
        ),
        migrations.AddField(
            model_name="startevent",
            name="run",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.run",
            ),
        ),
        migrations.AddField(
            model_name="startevent",
            name="task",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tickwork.task",
            ),
        ),
        migrations.AddField(
            model_name="tree",
            name="manifest",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="tickwork.blob",
            ),
        ),
        migrations.AddField(
            model_name="tree",
            name="project",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                to="tickwork.project",
            ),
        ),
        migrations.AddField(
            model_name="bundleversion",
            name="tree",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="versions",
                to="tickwork.tree",
            ),
        ),
        migrations.AddField(
            model_name="treepack",
            name="blob",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="tickwork.blob",
            ),
        ),
        migrations.AddField(
            model_name="treepack",
            name="tree",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="packs",
                to="tickwork.tree",
            ),
        ),
        migrations.AddField(
            model_name="watch",
            name="task",
            field=models.OneToOneField(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="watch",
                to="tickwork.task",
            ),
        ),
        migrations.AddConstraint(
            model_name="apply",
            constraint=models.UniqueConstraint(
                fields=("project", "number"), name="apply_number_once"
            ),
        ),
        migrations.AddIndex(
            model_name="applieditem",
            index=models.Index(fields=["project", "kind", "name", "apply"], name="applies_of_item"),
        ),
        migrations.AddIndex(
            model_name="applieditem",
            index=models.Index(fields=["project", "action", "apply"], name="applied_by_action"),
        ),
        migrations.AddIndex(
            model_name="approval",
            index=models.Index(fields=["is_pending", "times_out_at"], name="approvals_pending"),
        ),
        migrations.AddIndex(
            model_name="artifact",
            index=models.Index(fields=["project"], name="artifacts_of_project"),
        ),
        migrations.AddConstraint(
            model_name="artifact",
            constraint=models.UniqueConstraint(
                fields=("run", "attempt_number", "name"), name="artifact_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="awaitedsuccess",
            constraint=models.UniqueConstraint(
                fields=("task", "entry", "due_date", "source_name", "due_at"), name="awaited_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="bundle",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="bundle_name_once"),
        ),
        migrations.AddConstraint(
            model_name="cachedfile",
            constraint=models.UniqueConstraint(fields=("agent", "checksum"), name="cached_once"),
        ),
        migrations.AddConstraint(
            model_name="filewatch",
            constraint=models.UniqueConstraint(fields=("task", "node"), name="watch_once"),
        ),
        migrations.AddIndex(
            model_name="openfailure",
            index=models.Index(fields=["project", "task"], name="open_failures_of_task"),
        ),
        migrations.AddIndex(
            model_name="openfailure",
            index=models.Index(fields=["project", "due_at"], name="open_failures_by_due_time"),
        ),
        migrations.AddConstraint(
            model_name="outputfile",
            constraint=models.UniqueConstraint(
                fields=("run", "attempt_number", "name"), name="output_file_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="pin",
            constraint=models.UniqueConstraint(fields=("run", "kind", "name"), name="pin_once"),
        ),
        migrations.AddIndex(
            model_name="seenfile",
            index=models.Index(fields=["watch", "gone_at"], name="files_of_watch"),
        ),
        migrations.AddConstraint(
            model_name="seenfile",
            constraint=models.UniqueConstraint(fields=("path_digest", "watch"), name="file_once"),
        ),
        migrations.AddConstraint(
            model_name="startevent",
            constraint=models.UniqueConstraint(fields=("task", "key_digest"), name="event_once"),
        ),
        migrations.AddConstraint(
            model_name="tree",
            constraint=models.UniqueConstraint(fields=("project", "digest"), name="tree_once"),
        ),
        migrations.AddConstraint(
            model_name="bundleversion",
            constraint=models.UniqueConstraint(
                fields=("bundle", "number"), name="bundle_version_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="treepack",
            constraint=models.UniqueConstraint(fields=("tree", "blob"), name="tree_pack_once"),
        ),
    ]
