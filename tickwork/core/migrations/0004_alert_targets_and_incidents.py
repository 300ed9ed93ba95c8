from django.db import migrations, models

import tickwork.core.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("tickwork", "0003_reruns_pins_and_cleanups"),
    ]

    operations = [
        migrations.AddField(
            model_name="alert",
            name="incident_key",
            field=models.CharField(db_default="", default="", max_length=255),
        ),
        migrations.AddField(
            model_name="delivery",
            name="settled",
            field=tickwork.core.models.fields.JsonField(db_default="", default=dict),
        ),
    ]
