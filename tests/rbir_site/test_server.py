import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urljoin
from urllib.request import Request, urlopen

from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from tests.programs import MANAGE, Installation


def test_the_most_files_that_a_request_may_hold_leave_the_server_answering(tmp_path):
    few_descriptors = ["bash", "-c", 'ulimit -S -n 256; exec "$@"', "bash"]
    rbir = Installation(tmp_path, [*few_descriptors, *MANAGE], RBIR_WORKERS="0", RBIR_PRESETS="whole")
    # Together too large to be held in memory.
    count = settings.DATA_UPLOAD_MAX_NUMBER_FILES
    files = [SimpleUploadedFile(f"{number}.jpg", b"text" * 1000) for number in range(count)]
    with rbir.serving() as (_, link), ThreadPoolExecutor() as pool:
        token = rbir.run("make_token", "owner", "test").stdout.strip()
        headers = {"Authorization": f"Bearer {token}", "Content-Type": MULTIPART_CONTENT}
        request = Request(
            urljoin(link, "/api/images"), encode_multipart(BOUNDARY, {"photos": files}), headers
        )
        upload = pool.submit(lambda: json.dumps(json.load(urlopen(request, timeout=60))))
        while not upload.done():
            assert urlopen(urljoin(link, "/login/"), timeout=30).status == 200

    assert upload.result().count('"refused"') == count
    assert "could not be stored" not in upload.result()
