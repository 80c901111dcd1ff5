"""An exported model in Node, and the example's page in headless Chromium."""

import json
import os
import queue
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from exporting import HOSTILE, STRICT, assert_near, run
from matplotlib.image import imsave

import ukern
from ukern.harness.operators.networks.architectures import built_in
from ukern.harness.operators.networks.writing import as_onnx

ROOT = Path(__file__).parents[2]
IN_NODE = """
import { readFileSync } from "node:fs";
import { load } from "./it.mjs";
const model = await load(), [image, indices] = model.inputs.map(({ name }) => name);
const read = (name) => new Uint8Array(readFileSync(name)).buffer;
const good = { [image]: new Float32Array(read("0.bin")), [indices]: new BigInt64Array(read("1.bin")) };
const listed = (outputs) => Object.entries(outputs).map(([name, array]) => [name, [...array]]);
const first = model.run(good), numbers = [...good[indices]].map(Number);
const failure = async (act) => { try { await act(); } catch (error) { return String(error); } };
const runWith = (changes) => failure(() => model.run({ ...good, ...changes }));
const errors = [
  await runWith({ [indices]: numbers.with(3, 50) }),
  await runWith({ [indices]: numbers.with(3, 0.5) }),
  await runWith({ [image]: new Float32Array(3) }),
  await runWith({ [image]: "pixels" }),
  await runWith({ other: [] }),
  await failure(() => load({ weights: read("0.bin") })),
];
const other = await load({ wasm: read("it.wasm"), weights: readFileSync("it.weights") });
const again = other.run({ [image]: [...good[image]], [indices]: numbers });
console.log(JSON.stringify({ names: [image, indices], first: listed(first), again: listed(again), errors }));
"""


def test_a_model_runs_in_node_and_names_what_it_refuses(exported, tmp_path):
    inputs, expected = exported("wasm", "--name", "it")
    run("make", STRICT, cwd=tmp_path)
    (tmp_path / "try.mjs").write_text(IN_NODE)
    report = json.loads(run("node", "try.mjs", cwd=tmp_path))
    assert report["names"] == list(inputs) and report["first"] == report["again"]
    assert list(dict(report["first"])) == ["__proto__", "INT"]
    assert_near(dict(report["first"]).values(), expected)
    causes = (
        repr(f"lookup {HOSTILE}"), "cannot hold the value 0.5", "must have 5376 elements",
        "must be a Float32Array", "takes the inputs", "not from the same export",
    )  # fmt: skip
    assert all(cause in error for cause, error in zip(causes, report["errors"], strict=True))


def test_a_module_from_an_earlier_export_is_refused(exported, command, tmp_path):
    exported("wasm")
    run("make", "CFLAGS=-O1", cwd=tmp_path)
    shape = "--shape", "int=2,16,12,15"
    assert (
        command("export", tmp_path / "model.onnx", *shape, "--isa", "wasm", "-o", tmp_path)[0] == 0
    )
    script = (
        'import("./model.mjs").then((m) => m.load()).catch((error) => console.log(error.message))'
    )
    assert "run make again" in run("node", "-e", script, cwd=tmp_path)


# Picks a file in the example's page as a user would, and posts what the page then shows.
PICKER = """<!doctype html><iframe src="index.html"></iframe><script type="module">
const find = (tag) => frames[0].document.querySelector(tag);
const until = async (holds) => { while (!holds()) await new Promise((go) => setTimeout(go, 20)); };
await until(() => find("p") && !find("p").textContent.startsWith("Loading"));
const shown = [];
for (const name of ["picture.png", "index.html"]) {
  const files = new DataTransfer();
  files.items.add(new File([await (await fetch(name)).blob()], name));
  const before = find("p").textContent;
  find("input").files = files.files;
  find("input").dispatchEvent(new Event("change"));
  await until(() => find("input").disabled || find("p").textContent !== before);
  shown.push([find("p").textContent, ...[...find("ol").children].map((item) => item.textContent)]);
}
fetch("/", { method: "POST", body: JSON.stringify(shown) });
</script>"""
OFFLINE = "background-networking", "component-update", "sync", "quic", "gpu"


def shown_in_chromium(folder):
    posts = queue.Queue()

    class Handler(SimpleHTTPRequestHandler):
        def do_POST(self):
            posts.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        options = ["--headless", "--no-first-run", *(f"--disable-{name}" for name in OFFLINE)]
        options += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        options += [
            f"--user-data-dir={folder / 'profile'}",
            *["--no-sandbox"] * (os.geteuid() == 0),
        ]
        page = f"http://127.0.0.1:{server.server_port}/picker.html"
        with subprocess.Popen(["chromium", *options, "--remote-debugging-port=0", page]) as browser:
            try:
                return posts.get(timeout=120)
            finally:
                browser.terminate()
                server.shutdown()


def test_the_example_classifies_a_picture_in_chromium(command, tmp_path):
    proto = as_onnx(built_in("mobilenet_v1", width=0.25))
    (tmp_path / "model.onnx").write_bytes(proto.SerializeToString())
    options = "--isa", "wasm", "--shape", "1,3,224,224", "-o", tmp_path / "model"
    assert command("export", tmp_path / "model.onnx", *options)[0] == 0
    run("make", cwd=tmp_path / "model")
    shutil.copy(ROOT / "examples/web/index.html", tmp_path)
    (tmp_path / "picker.html").write_text(PICKER)
    (tmp_path / "model/labels.txt").write_text("".join(f"<b>{i}</b>\r\n" for i in range(1000)))
    picture = np.random.default_rng(0).integers(0, 256, (224, 300, 3), "u1")
    imsave(tmp_path / "picture.png", picture)

    (status, *classes), (complaint, *none) = shown_in_chromium(tmp_path)
    pixels = (picture[:, 38:262] / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    logits = ukern.load(proto)(pixels.transpose(2, 0, 1)[None])[0]
    assert status.startswith("The model took") and complaint.startswith("It failed") and not none
    assert [c.partition(":")[0] for c in classes] == [
        f"<b>{i}</b>" for i in np.argsort(-logits)[:5]
    ]
