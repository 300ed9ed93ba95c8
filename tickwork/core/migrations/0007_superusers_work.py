from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tickwork", "0006_task_tokens_and_barred_users"),
    ]

    operations = [
        migrations.AddField(
            model_name="definition",
            name="by_superuser",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="scriptversion",
            name="by_superuser",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
