"""Django's settings. People change them through the RBIR_* variables of docs/settings.md."""

import os
from pathlib import Path

# We run one thread pool per core, our own. BLAS reads these once, when NumPy is first imported.
for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
    os.environ.setdefault(variable, "1")

import platformdirs  # noqa: E402

from rbir_site import environment  # noqa: E402

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

DATA_DIR = environment.folder("RBIR_DATA_DIR") or platformdirs.user_data_path("rbir").resolve()
CACHE_DIR = platformdirs.user_cache_path("rbir")
MODEL_DIR = environment.folder("RBIR_MODEL_DIR")
BROKER_URL = environment.text("RBIR_BROKER_URL")
PRESETS = environment.presets("RBIR_PRESETS", "objects,same")
WORKERS = environment.whole_number("RBIR_WORKERS", min(CORES, 8))
PUBLIC = bool(environment.whole_number("RBIR_PUBLIC", 0))
RESCAN_MINUTES = environment.whole_number("RBIR_RESCAN_MINUTES", 60)
MAX_PIXELS = environment.whole_number("RBIR_MAX_PIXELS", 250_000_000)
MAX_UPLOAD_BYTES = environment.whole_number("RBIR_MAX_UPLOAD_BYTES", 2**30)

# An installed package's own folder may be read-only.
os.environ.setdefault("NUMBA_CACHE_DIR", str(CACHE_DIR / "kernels"))

SECRET_KEY = environment.secret_key(DATA_DIR)
DEBUG = False
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]

DATABASES = {"default": environment.database("RBIR_DATABASE_URL", DATA_DIR / "metadb.sqlite3")}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "rbir_site",
    "search",
    "catalog",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "rbir_site.urls"

# A wheel carries templates/ and static/ inside this package; a checkout has them beside it.
_package = Path(__file__).resolve().parent
_assets = _package if (_package / "templates").is_dir() else _package.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "rbir_site.gate.abilities",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True
MEDIA_ROOT = DATA_DIR / "media"
STORAGES = {
    "default": {"BACKEND": "catalog.storage.AtomicFileStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
DATA_UPLOAD_MAX_NUMBER_FILES = 1000

LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "browse"
LOGOUT_REDIRECT_URL = "login"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
# Browsers share localhost's cookies between ports, so Django's own names would clash with other apps.
SESSION_COOKIE_NAME = "rbir_session"
CSRF_COOKIE_NAME = "rbir_csrf"

USE_I18N = False
TIME_ZONE = "UTC"

# Without DEBUG, Django would only mail errors to the admins.
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}, "waitress.queue": {"level": "ERROR"}},
}
