from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tickwork", "0009_attempt_user_and_folder"),
    ]

    operations = [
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
    ]
