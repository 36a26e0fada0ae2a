import re

import pytest
from django.conf import settings as django_settings
from django.template.loader import render_to_string


@pytest.mark.parametrize(("name", "words"), [("403.html", "may not do that"), ("500.html", "went wrong")])
def test_error_pages_need_neither_a_request_nor_the_database(name, words):
    assert words in render_to_string(name)


def test_templates_have_no_inline_code_and_name_no_other_host():
    templates = list(django_settings.TEMPLATES[0]["DIRS"][0].rglob("*.html"))
    assert templates
    for template in templates:
        found = re.search(r"<style|\sstyle=|\son\w+=|<script(?![^>]*\ssrc=)|https?://", template.read_text())
        assert not found, template
