"""How soon a report can be used in Chromium: that of 24 samples × 20,000 genes with three contrasts, or your own.

python benchmarks/report_opening.py [REPORT.html] [--runs 5]

Each run starts a new browser, so nothing is cached, and times count from the start of navigation. Runs are made as a
reader opens the file and under Playwright, whose debugger makes V8 parse plotly.js again to note a stack trace.
"""

import argparse
import json
import logging
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

import bulkit as bk

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
# A thing counts as shown once the frame that first holds it has been drawn.
WATCH = """<script>(async () => {
  const blocks = [0], now = () => performance.now() / 1000;
  const observer = new PerformanceObserver((list) => blocks.push(...list.getEntries().map((task) => task.duration)));
  observer.observe({ type: "longtask" });
  const shown = (selector) => new Promise(function look(done) {
    requestAnimationFrame(() => (document.querySelector(selector) ? setTimeout(() => done(now())) : look(done)));
  });
  const [search, chart] = await Promise.all([shown("html.scripted #gene input"), shown(".chart .point")]);
  const [field, typed] = [document.querySelector("#gene input"), now()];
  field.value = DATA.genes.labels[0];
  field.dispatchEvent(new Event("input"));
  const gene = (await shown("#gene .point")) - typed;
  const times = { "Working gene search": search, "First chart": chart, "From a gene's name to its chart": gene };
  console.log(JSON.stringify({ ...times, "Longest block, if over 0.05": Math.max(...blocks) / 1000 }));
})()</script>"""


def write_report(path: Path) -> None:
    adata = bk.datasets.simulate(24, 20_000, batch_sd=0.2, rng=0)
    adata.obs["dose"] = np.tile(["none", "low", "medium", "high"], 6)
    adata.var["symbol"] = [f"Sym{number}" for number in range(adata.n_vars)]
    bk.explore(adata, "condition", rank=False)
    contrasts = {dose: ("dose", dose, "none") for dose in ("low", "high")}
    contrasts["drug"] = ("condition", "treated", "control")
    bk.tl.differential_expression(adata, "~ dose + condition", contrasts, method="deseq2", layer="counts")
    bk.report(adata, path)


def as_a_reader(report: Path) -> dict[str, float]:
    start = report.with_name("start.html")  # It gives the browser time to come up.
    start.write_text(f'<meta http-equiv="refresh" content="3; url={report.name}">')
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--enable-logging=stderr"]
    profile = tempfile.mkdtemp(dir=report.parent)
    command = [CHROMIUM, *flags, "--window-size=1440,1000", f"--user-data-dir={profile}", start.as_uri()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as browser:
        try:
            return next(json.loads(found[0]) for line in browser.stderr if (found := re.search('{"Work.*}', line)))
        finally:
            browser.terminate()


def under_playwright(report: Path) -> dict[str, float]:
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900}, offline=True)
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        page.wait_for_timeout(3000)
        with page.expect_console_message() as message:
            page.goto(report.as_uri())
        metrics = {metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]}
        return json.loads(message.value.text) | {"CPU time of the page's thread": metrics["TaskDuration"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("report", nargs="?", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    logging.getLogger("bulkit").setLevel("WARNING")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        watched = Path(folder) / "report.html"
        if options.report is None:
            write_report(watched)
        page = (options.report or watched).read_text(encoding="utf-8")
        watched.write_text(page.replace("</head>", f"{WATCH}</head>", 1), encoding="utf-8")
        print(f"{watched.stat().st_size / 1e6:.1f} MB; seconds in {options.runs} runs")
        for opening in (as_a_reader, under_playwright):
            runs = pd.DataFrame([opening(watched) for _ in range(options.runs)])
            summary = runs.agg(["min", "median", "max"]).T.rename_axis(columns=opening.__name__.replace("_", " "))
            print(summary.round(2).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
