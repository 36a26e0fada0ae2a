"""The entry point behind both `rbir` and `manage.py`."""

import gc
import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
    # Imports make half a million lasting objects. Collecting among them took a quarter of a search's time.
    gc.set_threshold(50_000)
    # Not setdefault: the variable may be left over from another Django project.
    os.environ["DJANGO_SETTINGS_MODULE"] = "rbir_site.settings"
    try:
        import rbir_site.settings  # noqa: F401  Django would hide a bad setting behind "Unknown command".

        execute_from_command_line()
        gc.freeze()  # Python would spend a tenth of a second collecting what is about to go anyway.
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # As under `| head`. Leaving normally would try to flush again.
        os._exit(141)
