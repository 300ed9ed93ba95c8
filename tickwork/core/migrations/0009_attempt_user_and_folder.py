from django.db import migrations

import tickwork.core.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("tickwork", "0008_open_failures"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="user",
            field=tickwork.core.models.fields.ClippedField(
                db_default="", default="", max_length=150
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="folder",
            field=tickwork.core.models.fields.ClippedField(
                db_default="", default="", max_length=500
            ),
        ),
    ]
