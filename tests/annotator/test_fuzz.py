"""Requests made up from the API's own description, valid and not, against the application in this process."""

import json

import pytest
import schemathesis
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from haista_d2.annotator.photos import Photos
from haista_d2.annotator.server import create_app
from haista_d2.annotator.store import Store
from haista_d2.annotator.study import Study
from helpers import sketched_file


@pytest.fixture
def api(tmp_path, segmenter):
    path = sketched_file(tmp_path / "photos")
    photos = Photos(path.parent, Store(path.parent))
    app = create_app(photos, segmenter, token="long-secret", study=Study(photos, segmenter, path, 3))
    yield schemathesis.openapi.from_dict(app.openapi()), app
    photos.store.close()


def test_no_request_gets_a_traceback(api):
    schema, app = api
    client, statuses = TestClient(app, headers={"Authorization": "Bearer long-secret"}), set()
    for operation in (result.ok() for result in schema.get_all_operations()):
        modes = schemathesis.GenerationMode

        @settings(
            max_examples=60, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
        )
        @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in modes]), st.booleans())
        def send(case, existing):
            if existing and "image_id" in case.path_parameters:
                case.path_parameters["image_id"] = 1
            sent = case.as_transport_kwargs(base_url="http://localhost")
            body = {"content": json.dumps(sent["json"]) if "json" in sent else sent.get("data")}
            headers = {"content-type": case.media_type or "text/plain"}
            answer = client.request(sent["method"], sent["url"], params=sent["params"], headers=headers, **body)
            statuses.add(answer.status_code)
            assert answer.status_code < 400 or (answer.status_code < 500 and isinstance(answer.json()["detail"], str))

        send()
    assert {200, 204, 404, 422} <= statuses
    assert client.get("/api/images/1").status_code == client.get("/api/project").status_code == 200
