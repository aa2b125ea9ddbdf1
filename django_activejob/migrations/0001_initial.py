from django.db import migrations, models
import django.db.models.deletion
import django_activejob.models.fields
import django_activejob.models.indexes


class Migration(migrations.Migration):

    initial = True

    operations = [
        migrations.CreateModel(
            name="Attempt",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("number", models.IntegerField()),
                ("error_class", django_activejob.models.fields.NameField(max_length=190)),
                ("error_message", django_activejob.models.fields.AnyTextField()),
                ("traceback", django_activejob.models.fields.AnyTextField()),
                ("failed_at", django_activejob.models.fields.UTCDateTimeField()),
                ("duration", models.FloatField()),
                ("process", django_activejob.models.fields.NameField(max_length=190)),
            ],
            options={
                "ordering": ["id"],
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="BatchRecord",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("batch_id", django_activejob.models.fields.JobIdField()),
                ("description", django_activejob.models.fields.NameField(max_length=200)),
                (
                    "state",
                    django_activejob.models.fields.ExactNameField(
                        choices=[
                            ("running", "Running"),
                            ("failing", "Running, with failures"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                        ],
                        max_length=10,
                    ),
                ),
                ("created_at", django_activejob.models.fields.UTCDateTimeField()),
                ("finished_at", django_activejob.models.fields.UTCDateTimeField(null=True)),
                ("succeeded", models.IntegerField(default=0)),
                ("failed", models.IntegerField(default=0)),
                ("callbacks", django_activejob.models.fields.AnyTextField()),
                ("unfired", django_activejob.models.fields.AnyTextField()),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Instruction",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("kind", django_activejob.models.fields.ExactNameField(max_length=20)),
                ("subject", django_activejob.models.fields.ExactNameField(max_length=190)),
                ("given_by", django_activejob.models.fields.NameField(max_length=190)),
                ("given_at", django_activejob.models.fields.UTCDateTimeField()),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="JobRecord",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("job_id", django_activejob.models.fields.JobIdField(verbose_name="job id")),
                (
                    "job_class",
                    django_activejob.models.fields.NameField(
                        max_length=190, verbose_name="job class"
                    ),
                ),
                (
                    "queue_name",
                    django_activejob.models.fields.ExactNameField(
                        max_length=150, verbose_name="queue"
                    ),
                ),
                ("priority", models.IntegerField(default=0, verbose_name="priority")),
                (
                    "state",
                    django_activejob.models.fields.ExactNameField(
                        choices=[
                            ("scheduled", "Scheduled"),
                            ("queued", "Queued"),
                            ("blocked", "Blocked"),
                            ("running", "Running"),
                            ("retrying", "Retrying"),
                            ("finished", "Finished"),
                            ("failed", "Failed"),
                            ("discarded", "Discarded"),
                        ],
                        max_length=10,
                        verbose_name="state",
                    ),
                ),
                ("executions", models.IntegerField(default=0, verbose_name="runs")),
                (
                    "enqueued_at",
                    django_activejob.models.fields.UTCDateTimeField(verbose_name="enqueued"),
                ),
                (
                    "scheduled_at",
                    django_activejob.models.fields.UTCDateTimeField(verbose_name="due"),
                ),
                (
                    "started_at",
                    django_activejob.models.fields.UTCDateTimeField(
                        null=True, verbose_name="started"
                    ),
                ),
                (
                    "finished_at",
                    django_activejob.models.fields.UTCDateTimeField(
                        null=True, verbose_name="ended"
                    ),
                ),
                (
                    "error_class",
                    django_activejob.models.fields.NameField(
                        default="", max_length=190, verbose_name="error"
                    ),
                ),
                ("progress", models.JSONField(null=True, verbose_name="progress")),
                ("counters", django_activejob.models.fields.AnyTextField(default="")),
                ("worker", models.BigIntegerField(null=True)),
                ("leased_until", django_activejob.models.fields.UTCDateTimeField(null=True)),
                ("delivery", models.IntegerField(null=True)),
                ("deaths", models.SmallIntegerField(null=True)),
                ("attempts_used", models.IntegerField(null=True)),
                ("attempts_allowed", models.IntegerField(null=True)),
                ("process", django_activejob.models.fields.NameField(max_length=190, null=True)),
                (
                    "error_message",
                    django_activejob.models.fields.AnyTextField(
                        default="", verbose_name="error message"
                    ),
                ),
                ("payload", django_activejob.models.fields.AnyTextField()),
                ("encoded_result", django_activejob.models.fields.AnyTextField(default="")),
                ("checkpoint", django_activejob.models.fields.AnyTextField(null=True)),
            ],
            options={
                "verbose_name": "job",
                "verbose_name_plural": "jobs",
                "default_permissions": ("view", "change"),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Latch",
            fields=[
                ("id", models.SmallIntegerField(primary_key=True, serialize=False)),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="QueueRecord",
            fields=[
                (
                    "name",
                    django_activejob.models.fields.ExactNameField(
                        max_length=150, primary_key=True, serialize=False
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Reminder",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("flow_key", django_activejob.models.fields.ExactNameField(max_length=48)),
                ("due", models.FloatField()),
                ("bound", models.FloatField()),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="RunCount",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("series", models.SmallIntegerField()),
                ("start", models.BigIntegerField()),
                ("job_class", django_activejob.models.fields.ExactNameField(max_length=190)),
                ("outcome", django_activejob.models.fields.ExactNameField(max_length=10)),
                ("band", models.SmallIntegerField()),
                ("runs", models.BigIntegerField()),
                ("seconds", models.FloatField()),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="RunReport",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("expires", models.FloatField()),
                ("runs", django_activejob.models.fields.AnyTextField()),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="ScheduleRecord",
            fields=[
                (
                    "id",
                    django_activejob.models.fields.ExactNameField(
                        max_length=32, primary_key=True, serialize=False
                    ),
                ),
                ("next_at", django_activejob.models.fields.UTCDateTimeField(null=True)),
                ("runs_by_hand", models.IntegerField(default=0)),
                ("ended_job_id", django_activejob.models.fields.JobIdField(null=True)),
                ("ended_at", django_activejob.models.fields.UTCDateTimeField(null=True)),
                (
                    "outcome",
                    django_activejob.models.fields.ExactNameField(default="", max_length=10),
                ),
                ("error", django_activejob.models.fields.AnyTextField(default="")),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Tie",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("job_id", django_activejob.models.fields.JobIdField()),
                ("flow_key", django_activejob.models.fields.ExactNameField(max_length=48)),
                ("status", models.SmallIntegerField()),
                ("priority", models.IntegerField()),
                ("bound", models.FloatField()),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="WorkerRecord",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("hostname", django_activejob.models.fields.NameField(max_length=190)),
                ("pid", models.IntegerField()),
                ("queues", django_activejob.models.fields.AnyTextField()),
                ("threads", models.IntegerField()),
                ("started_at", django_activejob.models.fields.UTCDateTimeField()),
                ("heartbeat", models.FloatField()),
                ("lost_after", models.FloatField()),
                ("is_fetching", models.BooleanField(default=False)),
                ("megabytes", models.IntegerField(null=True)),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.AddIndex(
            model_name="tie",
            index=models.Index(
                fields=["flow_key", "status", "priority", "id"], name="activejob_tie_line"
            ),
        ),
        migrations.AddIndex(
            model_name="tie",
            index=models.Index(fields=["job_id"], name="activejob_tie_job"),
        ),
        migrations.AddConstraint(
            model_name="runcount",
            constraint=models.UniqueConstraint(
                fields=("series", "start", "job_class", "outcome", "band"),
                name="activejob_runcount_key",
            ),
        ),
        migrations.AddIndex(
            model_name="reminder",
            index=models.Index(fields=["flow_key", "due"], name="activejob_reminder_key"),
        ),
        migrations.AddIndex(
            model_name="reminder",
            index=models.Index(fields=["due"], name="activejob_reminder_due"),
        ),
        migrations.AddIndex(
            model_name="jobrecord",
            index=django_activejob.models.indexes.PartialOnPostgreSQL(
                fields=["state", "worker", "queue_name", "priority", "scheduled_at", "id"],
                name="activejob_job_ready",
                only=models.Q(("state", "queued")),
            ),
        ),
        migrations.AddIndex(
            model_name="jobrecord",
            index=django_activejob.models.indexes.PartialOnPostgreSQL(
                fields=["state", "finished_at", "scheduled_at"],
                name="activejob_job_timeline",
                only=models.Q(("state", "queued"), _negated=True),
            ),
        ),
        migrations.AddConstraint(
            model_name="jobrecord",
            constraint=models.UniqueConstraint(fields=("job_id",), name="activejob_job_unique_id"),
        ),
        migrations.AddConstraint(
            model_name="instruction",
            constraint=models.UniqueConstraint(
                fields=("kind", "subject"), name="activejob_instruction_once"
            ),
        ),
        migrations.AddIndex(
            model_name="batchrecord",
            index=models.Index(fields=["state", "id"], name="activejob_batch_state"),
        ),
        migrations.AddConstraint(
            model_name="batchrecord",
            constraint=models.UniqueConstraint(fields=("batch_id",), name="activejob_batch_id"),
        ),
        migrations.AddField(
            model_name="attempt",
            name="record",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="attempts",
                to="activejob.jobrecord",
            ),
        ),
    ]
