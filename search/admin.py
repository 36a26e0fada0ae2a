from django.contrib import admin

from catalog.admin import ReadOnlyAdmin
from search.models import Statistics


@admin.register(Statistics)
class StatisticsAdmin(ReadOnlyAdmin):
    list_display = ["space", "variant", "images", "distinct", "log_position"]
