import django.db.models.deletion
from django.db import migrations, models

import tickwork.core.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("tickwork", "0002_after_first_release"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="is_cleaning_up",
            field=models.BooleanField(db_default=False, default=False),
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
            name="deleted_at",
            field=models.DateTimeField(null=True),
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
