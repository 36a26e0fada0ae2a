"""The real settings, kept away from the person's own data folder and variables."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("RBIR_") and name != "RBIR_MODEL_DIR"]:
    del os.environ[name]
os.environ["RBIR_DATA_DIR"] = tempfile.mkdtemp(prefix="rbir-tests-")
atexit.register(shutil.rmtree, os.environ["RBIR_DATA_DIR"], ignore_errors=True)

from rbir_site.settings import *  # noqa: E402, F403
from rbir_site.settings import DATA_DIR, DATABASES  # noqa: E402

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]  # The real one is slow on purpose.

TESTS_ON_POSTGRESQL = bool(os.environ.get("TESTS_ON_POSTGRESQL"))  # As by `scripts/test --postgresql`.
if TESTS_ON_POSTGRESQL:
    # conftest.py starts the server when a test first needs it, and adds its address.
    DATABASES["default"] |= {"ENGINE": "django.db.backends.postgresql", "NAME": "rbir", "OPTIONS": {}}
else:
    # A file, as in use, so that threads and the live server get connections of their own.
    DATABASES["default"]["TEST"] = {"NAME": DATA_DIR / "test.sqlite3"}
    DATABASES["default"]["OPTIONS"]["init_command"] = "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF"
