"""The explorer's server, spoken to over HTTP: its guards, its limits and its answers."""

import csv
import http.client
import io
import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, urlsplit
from xml.etree import ElementTree

import numpy as np
import psutil
import pytest
from explorer_support import eventually, explorer
from support import T

import ifthen
from ifthen.explorer.scene import CHOICES
from ifthen.language.keywords import KEYWORDS, LINE_WORDS

MODEL = "let x = 0.9 in [0, 1]  # the rate\n" + T + "learn if A then C with probability x\nask Q(A)\n"
ENDLESS = T + "then learn Q(A and C) = Q(A) * Q(C) + 0.01\nthen learn Q(C | A) = 0.9\n" * 4000


def fetch(server, path, body=None, headers=None, timeout=60):
    """A path that starts with / leaves the token out."""
    address = urlsplit(server.address)
    connection = http.client.HTTPConnection(address.hostname, address.port, timeout=timeout)
    try:
        target = path if path.startswith("/") else address.path + path
        data = json.dumps(body) if isinstance(body, dict | list) else body
        connection.request("GET" if body is None else "POST", target, data, headers or {})
        response = connection.getresponse()
        response.content = response.read()
        return response
    finally:
        connection.close()


def ask(server, job, text=MODEL, timeout=60, **more):
    body = {"key": getattr(server, "key", "new:test"), "text": text, "band": True, "shown": "[]"} | more
    response = fetch(server, f"api/{job}", body, timeout=timeout)
    return json.loads(response.content) if "json" in response.getheader("content-type") else response.content


def upload(server, name, content):
    return json.loads(fetch(server, f"api/upload?name={quote(name)}", content).content)


def table(content):
    return list(csv.reader(io.StringIO(content.decode())))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("explorer")
    (root / "models/data").mkdir(parents=True)
    (root / "models-too").mkdir()
    for name in ["outside.bif", "named.bif", "models-too/near.bif", "models/data/inside.bif"]:
        ifthen.parse(T).solve().save(root / name)
    (root / "models/link.bif").symlink_to(root / "outside.bif")
    (root / "models/up").symlink_to(root)
    (root / "models/loop.bif").symlink_to("loop.bif")
    (root / "models/mine.ifthen").write_bytes(b'prior "../named.bif"\r\nlearn nonsense here\r\n')
    return root / "models"


@pytest.fixture(scope="module")
def server(folder):
    with explorer(folder / "mine.ifthen", state=folder.parent / "state") as process:
        process.key = ask(process, "setup")["first"]
        yield process


def test_it_listens_on_loopback_only(server):
    connections = psutil.Process(server.pid).net_connections()
    listening = [tuple(c.laddr) for c in connections if c.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", urlsplit(server.address).port)]


@pytest.mark.parametrize("path", ["/", "/app.js", "/api/menu", "/wrong/api/menu", "//", "/%C3%A9/"])
def test_the_token_is_required(server, path):
    response = fetch(server, path)
    assert response.status == 403
    assert urlsplit(server.address).path.strip("/").encode() not in response.content


def test_other_hosts_and_origins_are_refused(server):
    port = urlsplit(server.address).port
    for headers, status in [
        ({}, 200),
        ({"Origin": f"http://127.0.0.1:{port}"}, 200),
        ({"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}, 200),
        ({"Host": f"other.example:{port}"}, 403),
        ({"Host": "127.0.0.1"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": f"http://127.0.0.1:{port + 1}"}, 403),
        ({"Origin": "null"}, 403),
    ]:
        assert fetch(server, "api/menu", {}, headers).status == status, headers


def test_the_page_may_load_nothing_from_elsewhere(server):
    assert "default-src 'none'; script-src 'self';" in fetch(server, "").getheader("content-security-policy")
    assert fetch(server, "..%2Fserver.py").status == 404


def test_scripts_have_their_type_whatever_the_system_calls_them(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import mimetypes\nmimetypes.add_type('text/plain', '.js')\n")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    with explorer(tmp_path / "new.ifthen", state=tmp_path, environment={"PYTHONPATH": path}) as own:
        for script in ("app.js", "vendor/codemirror.js"):
            assert fetch(own, script).getheader("content-type").startswith("text/javascript")
        # A file that is not there can be made.
        opened = ask(own, "document", key=ask(own, "setup")["first"])
        assert opened["savesInPlace"] and ask(own, "save", key=opened["key"])["title"] == "new.ifthen"
    assert (tmp_path / "new.ifthen").read_text() == MODEL


def test_typed_text_reads_only_the_folder_and_the_file_s_own_prior(server, folder):
    for name in ["data/inside.bif", "data/../data/inside.bif", folder / "data/inside.bif", "../named.bif"]:
        assert ask(server, "view", f'prior "{name}"')["solved"], name
    outside = [
        "../outside.bif",
        folder.parent / "outside.bif",
        "link.bif",
        "up/outside.bif",
        "../models-too/near.bif",
    ]
    for name in [*outside, "../absent.bif", "loop.bif", "data", "a\0b.bif", "n" * 5000]:
        problem = ask(server, "view", f'prior "{name}"')["problem"]
        assert problem["message"] == f"There is no file {name} in the model's folder."
        assert problem["marks"][0][0] == 1
        problem = ask(server, "view", f'prior "data/inside.bif"\ntargets "{name}"')["problem"]
        assert problem["message"] == f"There is no file {name} in the model's folder."
    for key in [
        "example:../../x",
        "upload:../outside.bif",
        f"upload:{folder}/mine.ifthen",
        "other",
        f"file:{folder.parent}/a.ifthen",
    ]:
        assert "problem" in ask(server, "document", key=key)
        assert "problem" in ask(server, "view", 'prior "outside.bif"', key=key)


def test_a_prior_is_read_again_when_its_file_changes_and_no_download_differs_from_the_page(server, folder):
    text, stamps = 'prior "changing.bif"', []
    for probability in (0.25, 0.875):
        ifthen.parse(f"P(A) = {probability}").solve().save(folder / "changing.bif")
        reply = ask(server, "view", text)
        assert f"{probability:.4f}" in reply["answers"]
        assert ask(server, "watch", files=reply["files"])["stamp"] == reply["stamp"]
        stamps.append(reply["stamp"])
    assert (
        "just changed"
        in ask(server, "download", text, file="revised.bif", shown=stamps[0])["problem"]["message"]
    )
    assert b"0.875" in ask(server, "download", text, file="revised.bif", shown=stamps[1])


@pytest.mark.parametrize("name", ["", "..", "../escaped.bif", "a/b.bif", "a\nb.bif", "n" * 500])
def test_an_upload_needs_a_plain_name(server, name):
    assert fetch(server, f"api/upload?name={quote(name, safe='')}", b"x").status == 400


def test_a_faulty_upload_is_named_without_its_private_folder(server):
    key = upload(server, "bad.bif", b"network x {}\nvariable ;")["key"]
    message = ask(server, "view", 'prior "bad.bif"', key=key)["problem"]["message"]
    assert "bad.bif, line 2" in message and "ifthen-" not in message


def test_requests_that_are_too_large_are_refused(server):
    for path, length in [("api/view", 9 * 2**20), ("api/upload?name=big.bif", 2**30)]:
        response = fetch(server, path, b"", {"Content-Length": str(length)})
        assert response.status == 413 and b"too large" in response.content
    assert fetch(server, "api/view", iter([b" " * 2**20] * 8 + [b" "])).status == 413  # of no stated length
    assert "limit is 1,048,576" in ask(server, "view", "#" * 2**20 + "#")["problem"]["message"]
    assert ask(server, "view")["solved"]


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"[" * 10**5,
        b"\xff",
        [],
        *({"key": "new:a", **more} for more in [{"text": 1}, {"text": "\ud800"}, {"sliders": [["x", "y"]]}]),
    ],
    ids=range(7),
)
def test_a_malformed_request_gets_a_message(server, body):
    response = fetch(server, "api/view", body)
    assert response.status == 400 and "request" in json.loads(response.content)["problem"]["message"]


def test_saving_needs_the_text_that_is_on_disk(server, folder):
    path = folder / "mine.ifthen"
    before, text = path.read_bytes(), ask(server, "document")["text"]
    assert "has been changed" in ask(server, "save", expected="older")["question"]
    assert "problem" in ask(server, "save", key="example:ski-trip", expected=ifthen.examples.text("ski-trip"))
    assert path.read_bytes() == before
    assert ask(server, "save", 'prior "../outside.bif"\n', expected=text)["title"] == "mine.ifthen"
    assert path.read_bytes() == b'prior "../outside.bif"\r\n'
    assert "problem" in ask(server, "view", 'prior "../outside.bif"')  # saving grants nothing


def test_a_finding_takes_the_place_of_one_on_its_variable(server):
    text = T + "observe not A, C  # the case\nlearn Q(A) = 0.3\n"
    found = ask(server, "offers", text, quantity="Q(A = true)")
    assert (found["value"], found["line"]) == ("0.3", text.count("\n"))
    rest = T + "observe C  # the case\nlearn Q(A) = 0.3\n"
    assert found["findings"] == [
        {"label": "Observe true", "text": rest + "observe A = true\n"},
        {"label": "Stop observing false", "text": rest},
    ]


def test_the_page_explains_every_choice_and_every_kind_of_line(server):
    setup = ask(server, "setup")
    assert {name: list(own) for name, own in setup["choices"].items()} == CHOICES
    assert set(LINE_WORDS) <= setup["glossary"].keys() and setup["keywords"] == list(KEYWORDS)


def test_a_move_counts_only_while_the_text_keeps_its_value(server):
    moved = {
        "sliders": [["x", ["0.2", "let x = 0.9 in [0, 1]"]]],
        "switches": [["reading", ["material", "conditional"]]],
    }
    reply = ask(server, "view", **moved)
    assert (reply["sliders"][0]["value"], reply["switches"][0]["value"]) == (0.2, "material")
    reply = ask(server, "view", MODEL.replace("0.9", "0.3") + "reading conjunction", **moved)
    assert (reply["sliders"][0]["value"], reply["switches"][0]["value"]) == (0.3, "conjunction")


def test_the_controls_are_written_into_the_text(server):
    text = (
        "let a = 1/2; let b = 3 # kept\nlet c = .1 in (0, 1/2]\n"
        + "keep structure; divergence chi2\nP(A) = a\nchange only A\n"
    )
    sliders = [
        ["a", ["1", "let a = 1/2"]],
        ["b", ["4.5", "let b = 3"]],
        ["c", ["0.25", "let c = .1 in (0, 1/2]"]],
    ]
    switches = [
        ["keep_structure", [False, True]],
        ["divergence", ["kl", "chi2"]],
        ["reading", ["material", "conditional"]],
    ]
    assert ask(server, "rewrite", text, sliders=sliders, switches=switches)["text"] == (
        "let a = 1 in (0, 1); let b = 4.5 # kept\nlet c = 0.25 in (0, 1/2]\ndivergence kl\nP(A) = a\nreading material\n"
    )


def test_the_curve_is_the_closed_form(server):
    header, *rows = table(ask(server, "download", file="curves.csv"))
    x, found, *_ = np.array(rows, dtype=float).T
    odds = 0.4 / 0.6 * 0.6**x * 0.4 ** (1 - x) / (x**x * (1 - x) ** (1 - x))
    assert header[:2] == ["x", "Q(A)"] and np.allclose(x, np.linspace(0, 1, 101))
    assert np.allclose(found, odds / (1 + odds), rtol=0, atol=1e-9)


def test_the_band_is_the_coherent_interval_of_modus_ponens(server):
    text = MODEL.replace("ask Q(A)", "learn Q(A) = 0.7\nask Q(C)")
    header, *rows = table(ask(server, "download", text, file="curves.csv"))
    x, _, low, high = np.array(rows, dtype=float).T
    assert header == ["x", "Q(C)", "lowest Q(C)", "highest Q(C)"]
    assert np.allclose(low, 0.7 * x) and np.allclose(high, 0.7 * x + 0.3)
    text = MODEL.replace("ask Q(A)", "minor premise with probability 0.7\nask MP")
    inferred = np.array(table(ask(server, "download", text, file="curves.csv"))[1:], dtype=float).T
    assert np.allclose(inferred[2:], [low, high])


def test_a_curve_breaks_where_it_jumps_and_says_why(server):
    while not (reply := ask(server, "curves", MODEL + "divergence neyman", band=False))["complete"]:
        pass
    curve = ElementTree.fromstring(f"<div>{reply['html']}</div>").find(".//*[@stroke-width='1.8']").get("d")
    assert curve.count("M") == 3 and "Note: neyman is infinite" in reply["html"]  # at x = 0 and x = 1


def test_a_costly_curve_is_refined_until_it_is_the_sweep(server):
    text = ifthen.examples.text("car-disabler")
    moved = {
        "sliders": [["a", ["0.8", ask(server, "view", text)["sliders"][0]["written"]]]],
        "against": "d",
        "band": False,
    }
    assert not ask(server, "curves", text, **moved)["complete"]
    d, *found = np.array(table(ask(server, "download", text, file="curves.csv", **moved))[1:], dtype=float).T
    assert ask(server, "curves", text, **moved)["complete"]  # the page and the download share their points
    swept = ifthen.parse(text).sweep({"d": d[::10]}, parameters={"a": 0.8})
    assert len(d) == 101 and np.allclose(np.array(found)[:, ::10], [swept["Q(A)"], swept["Q(D)"]])


def test_one_failure_spoils_no_other_column_or_question(server):
    reply = ask(
        server, "view", T + "learn if A then C\nlearn not C\nask Q(C | A)\nask Q(not A)", compare="reading"
    )
    assert [(each["kind"], each["whose"]) for each in reply["problems"]] == [
        ("Error", "Q(C | A), under conditional and material"),
        ("Conflict", "conjunction"),
    ]
    rows = ElementTree.fromstring(reply["answers"]).findall("tbody/tr")
    assert [["".join(cell.itertext()) for cell in row[2:]] for row in rows] == [
        ["–"] * 3,
        ["1.0000", "–", "1.0000"],
    ]


def test_the_numbers_keep_all_digits_and_run_no_formula(server):
    rows = table(ask(server, "download", MODEL + 'ask Q(C) as "=1+1"', file="numbers.csv"))
    found = {name: values for name, *values in rows}
    assert float(found["Q(A)"][1]) == pytest.approx(0.3471128691, abs=1e-10)
    assert found["x"] == ["0.9", "0.9"] and found["divergence"] == ["", "kl"] and "'=1+1" in found
    assert "problem" in ask(server, "download", file="../revised.bif")


@pytest.mark.parametrize("name", ifthen.examples.names())
def test_every_example_shows(server, name):
    key = f"example:{name}"
    text, model = ask(server, "document", key=key)["text"], ifthen.load(name)
    reply = ask(server, "view", text, key=key)
    assert reply["problems"] == []
    assert model.problem.any_prior or ElementTree.fromstring(reply["picture"]["html"]).tag.endswith("svg")
    if model.problem.questions:
        assert f"{model.solve().answers()[0].posterior:.4f}" in reply["answers"].replace(",", "")
        assert not reply["sliders"] or ask(server, "curves", text, key=key)["html"]


def claims_worker(server):
    """The one with the lowest priority, once it has started."""
    own = psutil.Process(server.pid)
    return eventually(
        lambda: [child for child in own.children() if child.nice() == min(own.nice() + 10, 19)]
    )[-1]


def test_slow_claims_delay_nothing_and_stop_when_abandoned(server):
    # These two are then idle.
    assert ask(server, "view")["solved"] and ask(server, "curves", band=False)["complete"]
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(ask, server, "claims", MODEL + "claim Q(A) > 0.01\n" * 5000, timeout=3)
        worker = claims_worker(server)
        assert ask(server, "view")["solved"] and ask(server, "curves", band=False)["complete"]
        assert isinstance(slow.exception(), TimeoutError)
    worker.wait(30)


def test_the_time_limit_ends_the_process_and_stopping_leaves_nothing(tmp_path, tmp_path_factory):
    with explorer(
        "--time-limit", 2, state=tmp_path_factory.mktemp("state"), environment={"TMPDIR": str(tmp_path)}
    ) as own:
        assert ask(own, "setup")["first"] == "example:ski-trip"
        workers = psutil.Process(own.pid).children()
        assert "time limit of 2 seconds" in ask(own, "view", ENDLESS)["problem"]["message"]
        assert sum(not worker.is_running() for worker in workers) == 1
        assert ask(own, "view")["solved"]
        fetch(own, "api/upload?name=rows.csv", b"a\n1\n")
        (uploads,) = tmp_path.iterdir()
        assert uploads.stat().st_mode & 0o77 == 0 and list(uploads.rglob("rows.csv"))
        workers = [c for c in psutil.Process(own.pid).children() if "LokyProcess" in "".join(c.cmdline())]
    assert workers
    assert own.returncode == 0 and not list(tmp_path.iterdir())
    assert not any(worker.is_running() for worker in workers)


def test_what_cannot_start_says_why():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, cause in [
            (["--port", str(taken.getsockname()[1])], "in use"),
            (["ski-trap"], "ski-trip"),
            (["no/such/folder.ifthen"], "no folder"),
        ]:
            command = [sys.executable, "-m", "ifthen", "explore", "--no-browser", *arguments]
            done = subprocess.run(command, capture_output=True, text=True, timeout=60)
            assert done.returncode == 2 and cause in done.stderr and "Traceback" not in done.stderr
