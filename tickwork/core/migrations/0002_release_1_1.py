import django.db.models.deletion
from django.db import migrations, models

import tickwork.core.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("tickwork", "0001_initial"),
    ]

    operations = [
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
                ("expires_at", models.DateTimeField()),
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
            name="is_cleaning_up",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="attempt",
            name="user",
            field=tickwork.core.models.fields.ClippedField(
                db_default="", default="", max_length=150
            ),
        ),
        migrations.AddField(
            model_name="blob",
            name="bucket_key",
            field=models.CharField(db_default="", default="", max_length=160),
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
            name="confinement",
            field=models.CharField(db_default="", default="", max_length=16),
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
            model_name="run",
            name="cleanup_deadline",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="expired_upstreams",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="is_backfill",
            field=models.BooleanField(db_default=False, default=False),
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
            model_name="token",
            name="tasks",
            field=models.JSONField(null=True),
        ),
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
                (
                    "node",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="agent",
                        to="tickwork.node",
                    ),
                ),
                (
                    "join_token",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="agents",
                        to="tickwork.jointoken",
                    ),
                ),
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
                (
                    "project",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tickwork.project",
                    ),
                ),
                (
                    "run",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tickwork.run",
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tickwork.task",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["project", "task"], name="open_failures_of_task"),
                    models.Index(fields=["project", "due_at"], name="open_failures_by_due_time"),
                ],
            },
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
                            ("secret", "Secret"),
                            ("calendar", "Calendar"),
                        ],
                        max_length=16,
                    ),
                ),
                ("name", tickwork.core.models.fields.NameField(max_length=128)),
                (
                    "definition",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tickwork.definition",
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
                    "script_version",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tickwork.scriptversion",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("run", "kind", "name"), name="pin_once")
                ],
            },
        ),
    ]
