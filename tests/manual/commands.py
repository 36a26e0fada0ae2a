from django.core.management import get_commands, load_command_class

OURS = sorted(name for name, app in get_commands().items() if app in {"catalog", "search", "rbir_site"})


def parser(name):
    return load_command_class(get_commands()[name], name).create_parser("rbir", name)
