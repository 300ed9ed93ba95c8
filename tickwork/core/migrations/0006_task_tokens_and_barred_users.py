from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tickwork", "0005_confinement"),
    ]

    operations = [
        migrations.AddField(
            model_name="invitation",
            name="barred_users",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="token",
            name="tasks",
            field=models.JSONField(null=True),
        ),
    ]
