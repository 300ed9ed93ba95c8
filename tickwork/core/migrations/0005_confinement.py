from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tickwork", "0004_alert_targets_and_incidents"),
    ]

    operations = [
        migrations.AddField(
            model_name="node",
            name="confinement",
            field=models.CharField(db_default="", default="", max_length=16),
        ),
    ]
