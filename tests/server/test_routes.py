import hashlib
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import mlcli
from mlcli.server import limits


def assert_as_predict(answers, churn, records, **options):
    expected = mlcli.predict(churn, pd.DataFrame(records), **options)
    pd.testing.assert_frame_equal(pd.DataFrame(answers), expected, check_dtype=False, atol=1e-6)


def test_a_record_gets_a_record_and_a_list_a_list(server, churn, records):
    status, answer = server.ask("/predict", records[0])
    assert status == 200 and list(answer) == ["customer_id", "prediction", "prob_no", "prob_yes"]
    assert_as_predict([answer], churn, records[:1])
    assert_as_predict(server.ask("/predict", records)[1], churn, records)
    assert server.ask("/predict", []) == (200, [])


def test_csv_gets_csv(server, churn, records):
    status, text = server.ask("/predict", pd.DataFrame(records).to_csv(index=False).encode(), content_type="text/csv")
    assert status == 200
    assert_as_predict(pd.read_csv(io.StringIO(text)), churn, records)


def test_reasons_and_thresholds(server, churn, records):
    answers = pd.DataFrame(server.ask("/predict?reasons=2&threshold=0.1", records[:20])[1])
    expected = mlcli.predict(churn, pd.DataFrame(records[:20]), reasons=2, threshold=0.1)
    assert list(answers) == list(expected) and answers["prediction"].tolist() == expected["prediction"].tolist()
    pd.testing.assert_frame_equal(answers.select_dtypes(float), expected.select_dtypes(float), atol=1e-6)


def test_intervals(serving, samples, tmp_path):
    mlcli.train(samples / "houses.csv", "price", model="ridge", output=tmp_path / "m.joblib")
    rows = pd.read_csv(samples / "houses.csv", nrows=5, dtype=str, keep_default_na=False).to_dict("records")
    with serving(tmp_path / "m.joblib") as server:
        assert_as_predict(server.ask("/predict?interval=0.8", rows)[1], tmp_path / "m.joblib", rows, interval=0.8)


def test_the_requests_of_mlflow_and_sagemaker(server, records):
    two, names = records[:2], list(records[0])
    expected, rows = server.ask("/predict", two)[1], [list(record.values()) for record in two]
    for body in (
        {"dataframe_split": {"columns": names, "data": rows}},
        {"dataframe_records": two},
        {"instances": two},
        {"inputs": {name: [record[name] for record in two] for name in names}},
    ):
        assert server.ask("/invocations", body) == (200, {"predictions": expected})
    bare = pd.DataFrame(two).drop(columns="customer_id").to_csv(index=False, header=False).encode()
    text = server.ask("/invocations", bare, content_type="text/csv")[1]
    assert [float(line.split(",")[-1]) for line in text.splitlines()] == [one["prob_yes"] for one in expected]
    first, second = ([cell for name, cell in record.items() if name != "customer_id"] for record in two)
    wrapped = [{"features": first}, {"data": {"features": {"values": second}}}]
    lines = server.ask(
        "/invocations", "\n".join(map(json.dumps, wrapped)).encode(), content_type="application/jsonlines"
    )
    for answers in (
        server.ask("/invocations", {"instances": wrapped})[1]["predictions"],
        map(json.loads, lines[1].split()),
    ):
        assert [one["prob_yes"] for one in answers] == [one["prob_yes"] for one in expected]
    assert server.ask("/ping")[0] == 200


def test_mlflows_client_writes_a_missing_value_as_nan(server, records):
    frame = pd.DataFrame([records[0], dict.fromkeys(records[0]) | {"customer_id": "C1"}])
    expected = server.ask("/predict", json.loads(frame.to_json(orient="records")))[1]
    body = json.dumps({"dataframe_split": frame.to_dict(orient="split")}).encode()
    assert b"NaN" in body and server.ask("/invocations", body) == (200, {"predictions": expected})


def test_health_schema_and_metrics(server, churn, records):
    assert server.ask("/health")[1]["checksum"] == hashlib.sha256(churn.read_bytes()).hexdigest()
    schemas = server.ask("/openapi.json")[1]["components"]["schemas"]
    assert schemas["Record"]["required"] == list(mlcli.load(churn).features)
    assert schemas["Prediction"]["properties"]["prob_yes"] == {"type": "number"}
    server.ask("/predict", records[0])
    assert 'mlcli_requests_total{route="/predict",status="200"}' in server.ask("/metrics")[1]


@pytest.mark.parametrize(
    ("path", "change", "status", "message"),
    [
        ("/predict", lambda r: [r, r | {"age": "old"}], 400, 'Record 2, column "age"'),
        ("/predict", lambda r: r | {"age": {"years": 3}}, 400, 'Record 1, column "age"'),
        ("/predict", lambda r: {"age": 3}, 400, 'no columns "signup_date"'),
        ("/predict", lambda r: [3], 400, "Record 1"),
        ("/predict", lambda r: b"{", 400, "not valid JSON"),
        ("/predict", lambda r: b"[" * 100_000, 400, "nested"),
        ("/predict", lambda r: b"[" * 20 + b"]" * 20, 400, "nested"),
        ("/predict", lambda r: [{}] * (limits.RECORDS + 1), 413, "10,000"),
        ("/predict?reasons=1", lambda r: [{}] * (limits.RECORDS_WITH_REASONS + 1), 413, "1,000"),
        ("/predict?reasons=none", dict, 400, "reasons takes"),
        ("/predict?output=x.csv", dict, 400, "The query takes"),
        ("/predict?interval=0.9", dict, 400, "interval"),
        ("/invocations", lambda r: {"rows": [r]}, 400, "dataframe_split"),
        ("/other", dict, 404, "POST /predict"),
        ("/health", dict, 405, "GET"),
    ],
)
def test_bad_requests(server, records, path, change, status, message):
    found, reply = server.ask(path, change(records[0]))
    assert found == status and message in reply["error"]


def test_other_media_and_large_bodies_are_refused(server):
    assert server.ask("/predict", b"<a/>", content_type="text/xml")[0] == 415
    assert server.ask("/predict", b"", content_length=str(limits.BODY_BYTES + 1))[0] == 413


def test_a_bad_request_fails_alone(server, records):
    sent = [record | {"age": "old"} if place % 3 == 0 else record for place, record in enumerate(records)]
    with ThreadPoolExecutor(32) as pool:
        replies = list(pool.map(lambda record: server.ask("/predict", record), sent))
    alone = [server.ask("/predict", record) for record in sent]
    assert replies == alone and [status for status, _ in replies[:3]] == [400, 200, 200]


def test_a_foreign_host_header_is_refused(server):
    assert server.ask("/health", host="models.example")[0] == 400
    assert server.ask("/health", host="localhost:80")[0] == 200
