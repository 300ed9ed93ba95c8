from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tickwork", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="is_backfill",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
