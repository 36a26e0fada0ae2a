import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import catalog.paths


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Backlog",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("size", models.PositiveIntegerField()),
                ("preset", models.TextField(blank=True)),
                ("file_ids", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Batch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("started_at", models.DateTimeField()),
                ("finished_at", models.DateTimeField(db_index=True)),
                ("files", models.PositiveIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Counter",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.BigIntegerField(default=0)),
                ("paused", models.BooleanField(default=False)),
                ("media_mark", models.CharField(blank=True, max_length=32)),
            ],
        ),
        migrations.CreateModel(
            name="File",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("path", catalog.paths.PathField(editable=False)),
                ("name", models.TextField()),
                ("size", models.BigIntegerField()),
                ("mtime_ns", models.BigIntegerField(editable=False)),
                ("ctime_ns", models.BigIntegerField(default=0, editable=False)),
                ("content_hash", models.CharField(blank=True, db_index=True, max_length=64)),
                ("former_hash", models.CharField(blank=True, editable=False, max_length=64)),
                ("former_size", models.BigIntegerField(editable=False, null=True)),
                ("changed_at", models.DateTimeField(editable=False, null=True)),
                ("held_since", models.DateTimeField(editable=False, null=True)),
                ("likeness", models.BigIntegerField(db_index=True, editable=False, null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("indexed", "Indexed"),
                            ("unchanged", "Unchanged"),
                            ("duplicate", "Duplicate"),
                            ("skipped", "Skipped"),
                            ("failed", "Failed"),
                            ("unreadable", "Unreadable"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=10,
                    ),
                ),
                ("cause", models.TextField(blank=True)),
                ("missing", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Library",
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
                        choices=[("folder", "Folder"), ("uploads", "Uploads"), ("samples", "Samples")],
                        default="folder",
                        max_length=10,
                    ),
                ),
                ("root", catalog.paths.PathField(editable=False, unique=True)),
                ("presets", models.JSONField(default=list)),
                ("asked_presets", models.JSONField(default=list, editable=False)),
                ("mounts", models.JSONField(default=list, editable=False)),
                ("scan_asked", models.BooleanField(default=False, editable=False)),
                ("scan_holder", models.CharField(blank=True, editable=False, max_length=32)),
                ("scan_free_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("scanned_at", models.DateTimeField(editable=False, null=True)),
                ("scan_report", models.JSONField(default=dict, editable=False)),
            ],
            options={
                "verbose_name_plural": "libraries",
            },
        ),
        migrations.CreateModel(
            name="Tag",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=60)),
                ("key", models.BinaryField(unique=True)),
            ],
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("name", models.CharField(max_length=300, primary_key=True, serialize=False)),
                (
                    "driver",
                    models.CharField(choices=[("local", "Local"), ("celery", "Celery")], max_length=10),
                ),
                ("seen_at", models.DateTimeField()),
                ("fault", models.TextField(blank=True, help_text="Why it takes no jobs.")),
                ("shunned", models.JSONField(default=list)),
                ("shunned_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Image",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("content_hash", models.CharField(max_length=64)),
                ("page", models.PositiveIntegerField(default=0)),
                ("width", models.PositiveIntegerField()),
                ("height", models.PositiveIntegerField()),
                ("fingerprint", models.BinaryField()),
                (
                    "taken_at",
                    models.DateTimeField(
                        db_index=True, help_text="As the camera's clock showed it.", null=True
                    ),
                ),
                ("embedded_keywords", models.JSONField(default=list)),
                ("removed_at", models.DateTimeField(null=True)),
                ("purged", models.BooleanField(default=False)),
                (
                    "file",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="images",
                        to="catalog.file",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Keyword",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("word", models.BinaryField()),
                (
                    "image",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="catalog.image"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="file",
            name="library",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="files", to="catalog.library"
            ),
        ),
        migrations.CreateModel(
            name="Placement",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("parent", models.BinaryField()),
                ("name", models.BinaryField()),
                (
                    "image",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="catalog.image"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RegionMap",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("segmenter", models.CharField(max_length=40)),
                ("version", models.PositiveIntegerField()),
                ("width", models.PositiveIntegerField()),
                ("height", models.PositiveIntegerField()),
                ("spans", models.BinaryField()),
                ("geometry", models.BinaryField()),
                ("ree", models.BinaryField()),
                (
                    "image",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="region_maps",
                        to="catalog.image",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Space",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("segmenter", models.CharField(max_length=40)),
                ("segmenter_version", models.PositiveIntegerField()),
                ("feature", models.CharField(max_length=200)),
                ("feature_version", models.PositiveIntegerField()),
                ("dtype", models.CharField(max_length=4)),
                ("size", models.PositiveIntegerField()),
                ("is_static", models.BooleanField(help_text="Whether every image has the same regions.")),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("segmenter", "segmenter_version", "feature", "feature_version"),
                        name="one_space_per_version",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Change",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("image_id", models.BigIntegerField()),
                ("number", models.BigIntegerField()),
                (
                    "space",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="changes",
                        to="catalog.space",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tagging",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "image",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="taggings",
                        to="catalog.image",
                    ),
                ),
                (
                    "tag",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="taggings",
                        to="catalog.tag",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Vectors",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("data", models.BinaryField()),
                (
                    "image",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="vectors",
                        to="catalog.image",
                    ),
                ),
                (
                    "space",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="vectors",
                        to="catalog.space",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "vectors",
            },
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "file",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="catalog.file",
                    ),
                ),
                (
                    "priority",
                    models.PositiveSmallIntegerField(
                        choices=[(1, "Upload"), (2, "Import"), (3, "Reindex"), (4, "Last Try")]
                    ),
                ),
                (
                    "force",
                    models.BooleanField(default=False, help_text="Extract even what is already stored."),
                ),
                (
                    "preset",
                    models.TextField(blank=True, help_text="What is forced. With none, everything is."),
                ),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("holder", models.CharField(blank=True, db_index=True, max_length=300)),
                ("free_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("pause", models.TextField(blank=True, help_text="Why the job was put off.")),
            ],
            options={
                "indexes": [
                    models.Index(fields=["priority", "attempts", "file"], name="jobs_in_order"),
                    models.Index(
                        condition=models.Q(("pause", ""), _negated=True), fields=["file"], name="paused_jobs"
                    ),
                ],
            },
        ),
        migrations.AddIndex(
            model_name="image",
            index=models.Index(
                condition=models.Q(("removed_at__isnull", False)),
                fields=["removed_at"],
                name="removed_images",
            ),
        ),
        migrations.AddConstraint(
            model_name="image",
            constraint=models.UniqueConstraint(fields=("content_hash", "page"), name="one_image_per_page"),
        ),
        migrations.AddIndex(
            model_name="keyword",
            index=models.Index(fields=["word", "image"], name="images_by_word"),
        ),
        migrations.AddIndex(
            model_name="file",
            index=models.Index(
                condition=models.Q(("former_hash", ""), _negated=True),
                fields=["former_hash"],
                name="overwritten_files",
            ),
        ),
        migrations.AddIndex(
            model_name="file",
            index=models.Index(fields=["library", "missing", "status"], name="files_by_state"),
        ),
        migrations.AddIndex(
            model_name="file",
            index=models.Index(fields=["size", "status"], name="files_by_size"),
        ),
        migrations.AddConstraint(
            model_name="file",
            constraint=models.UniqueConstraint(fields=("library", "path"), name="one_file_per_path"),
        ),
        migrations.AddIndex(
            model_name="placement",
            index=models.Index(fields=["parent", "name", "image"], name="images_by_folder"),
        ),
        migrations.AddConstraint(
            model_name="regionmap",
            constraint=models.UniqueConstraint(
                fields=("image", "segmenter", "version"), name="one_map_per_segmenter"
            ),
        ),
        migrations.AddIndex(
            model_name="change",
            index=models.Index(fields=["space", "number"], name="changes_in_order"),
        ),
        migrations.AddConstraint(
            model_name="change",
            constraint=models.UniqueConstraint(fields=("space", "image_id"), name="one_change_per_image"),
        ),
        migrations.AddConstraint(
            model_name="tagging",
            constraint=models.UniqueConstraint(fields=("tag", "image"), name="one_tagging_per_image"),
        ),
        migrations.AddConstraint(
            model_name="vectors",
            constraint=models.UniqueConstraint(fields=("space", "image"), name="one_row_per_space"),
        ),
    ]
