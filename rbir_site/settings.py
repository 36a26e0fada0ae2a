"""Django's settings. People change them through the RBIR_* variables of docs/settings.md."""

import os
from datetime import timedelta
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit

# We run one thread pool per core, our own. BLAS reads these once, when NumPy is first imported.
for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
    os.environ.setdefault(variable, "1")

import platformdirs  # noqa: E402
from django.core.exceptions import ImproperlyConfigured  # noqa: E402
from django.http.request import split_domain_port  # noqa: E402

from rbir_site import environment  # noqa: E402

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

DATA_DIR = environment.folder("RBIR_DATA_DIR") or platformdirs.user_data_path("rbir").resolve()
CACHE_DIR = platformdirs.user_cache_path("rbir")
MODEL_DIR = environment.folder("RBIR_MODEL_DIR")
BROKER_URL = environment.server_url("RBIR_BROKER_URL")
SHARDS = environment.whole_number("RBIR_SHARDS", 0)
if SHARDS and urlsplit(BROKER_URL).scheme not in ("redis", "rediss"):
    raise ImproperlyConfigured("RBIR_SHARDS needs Redis as RBIR_BROKER_URL, as in redis://127.0.0.1:6379/0.")
STORAGE = environment.text("RBIR_STORAGE")
LOG_LEVEL = environment.choice("RBIR_LOG_LEVEL", ("debug", "info", "warning", "error"), "warning")
PRESETS = environment.presets("RBIR_PRESETS", "objects,same")
WORKERS = environment.whole_number("RBIR_WORKERS", min(CORES, 8))
PUBLIC = environment.yes_or_no("RBIR_PUBLIC")
NETWORK = environment.network(url="RBIR_URL", listen="RBIR_LISTEN", proxy="RBIR_PROXY")
RESCAN_MINUTES = environment.whole_number("RBIR_RESCAN_MINUTES", 60)
MAX_PIXELS = environment.whole_number("RBIR_MAX_PIXELS", 250_000_000)
MAX_UPLOAD_BYTES = environment.whole_number("RBIR_MAX_UPLOAD_BYTES", 2**30)

# An installed package's own folder may be read-only.
os.environ.setdefault("NUMBA_CACHE_DIR", str(CACHE_DIR / "kernels"))

SECRET_KEY = environment.secret_key("RBIR_SECRET_KEY", DATA_DIR)
DEBUG = False
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", NETWORK.listen_host]
if NETWORK.origin:
    ALLOWED_HOSTS.append(split_domain_port(urlsplit(NETWORK.origin).netloc)[0])
    CSRF_TRUSTED_ORIGINS = [NETWORK.origin]
if NETWORK.origin.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = urlsplit(NETWORK.origin).netloc
    # Browsers' preload lists, which are hard to leave, accept no site that asks for less than a year.
    SECURE_HSTS_SECONDS = 30 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:", "blob:"],
        "form-action": ["'self'"],
        "base-uri": ["'none'"],
        "object-src": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}

DATABASES = {"default": environment.database("RBIR_DATABASE_URL", DATA_DIR / "metadb.sqlite3")}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "rbir_site",
    "search",
    "catalog",
    "rbir_site.apps.AdminConfig",
    "axes",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "rbir_site.health.Health",
    "rbir_site.logs.log_requests",
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "rbir_site.gate.Gate",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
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
# As an installed app, django-ninja would be imported by every command.
STATICFILES_DIRS = [_assets / "static", str(distribution("django-ninja").locate_file("ninja/static"))]
WHITENOISE_USE_FINDERS = True
MEDIA_ROOT = environment.folder("RBIR_MEDIA_DIR") or DATA_DIR / "media"
STORAGES = {
    "default": environment.storage("RBIR_STORAGE", "RBIR_STORAGE_OPTIONS", instead_of="RBIR_MEDIA_DIR"),
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
DATA_UPLOAD_MAX_NUMBER_FILES = 1000
DATA_UPLOAD_MAX_MEMORY_SIZE = 20 * 2**20  # A Query may hold a large mask.
FILE_UPLOAD_HANDLERS = [
    "django.core.files.uploadhandler.MemoryFileUploadHandler",
    "catalog.spooling.SpoolingHandler",
]

AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "rbir_site.backends.RoleBackend"]
# Wrong passwords are counted by address, never by account, so a stranger locks out only themselves.
# A right one resets nothing, or a viewer could go on guessing an admin's between sign-ins.
AXES_LOCKOUT_PARAMETERS = ["ip_address"]
AXES_CLIENT_IP_CALLABLE = "rbir_site.accounts.throttled_address"
AXES_FAILURE_LIMIT = 10
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_TEMPLATE = "registration/locked.html"
AXES_ENABLE_RETRY_AFTER_HEADER = True
AXES_SENSITIVE_PARAMETERS = ["username"]  # People type passwords there.
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False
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
    "formatters": {"plain": {"()": "rbir_site.logs.Formatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "ERROR" if LOG_LEVEL == "error" else "WARNING"},
    "loggers": {
        # The libraries' lower levels would bury ours, and tell of queries and credentials.
        **{name: {"level": LOG_LEVEL.upper()} for name in ("rbir_site", "search", "catalog", "segmentation")},
        "django": {"level": "NOTSET"},
        "django.request": {"level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
    },
}
