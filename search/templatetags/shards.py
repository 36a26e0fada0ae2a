"""For the status page, which belongs to `catalog` and so cannot import `search`."""

from django import template

from search.shards.reports import shard_states

register = template.Library()
register.simple_tag(shard_states)
