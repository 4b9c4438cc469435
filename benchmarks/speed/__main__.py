"""Time transqr and its peers on the same problems. Needs Linux, for the memory figures.

examples:
  python -m benchmarks.speed gaussian --match 1700x500
  python -m benchmarks.speed columns --match 'snps.*path' --peers transqr
  python -m benchmarks.speed columns defaults --csv wages.csv
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from scipy.stats import gmean
from tqdm import tqdm

from benchmarks.speed.runner import ADELIE_PYTHON, ENVIRONMENT, ROOT, Runner
from benchmarks.speed.suites import SUITES

RESULTS = ROOT / "benchmarks/results/speed"
PEERS = ("transqr", "adelie", "conquer", "sklearn")
COLUMNS = "case task who rows columns status seconds peak_mb violation objective checksum"
ADELIE_VERSION = "import adelie; print('adelie', adelie.__version__)"
CONQUER_VERSION = """library(conquer)
blas <- if (grepl("openblas", extSoftVersion()["BLAS"])) "OpenBLAS" else "another BLAS"
cat("conquer", format(packageVersion("conquer")), "with", blas)"""


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    add("--peers", nargs="+", choices=PEERS, default=PEERS)
    add("--match", default="", help="keep runs whose 'case task who' matches this pattern")
    add("--skip", default="^$", help="drop runs that match this pattern")
    add("--cap", type=float, default=10, help="processor seconds for a peer's call (10)")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--save", action="store_true", help="replace these suites' results")
    output.add_argument(
        "--csv", nargs="+", help="for columns and defaults: a group, then y, then features"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"unknown suites {sorted(unknown)}; choose from {', '.join(SUITES)}")
    return arguments


def find_peers(wanted):
    """The wanted peers that are installed, with their versions."""
    found = {"transqr": f"transqr {version('transqr')}"}
    found["sklearn"] = f"scikit-learn {version('scikit-learn')}"
    probes = {
        "adelie": ([ADELIE_PYTHON, "-c", ADELIE_VERSION], "`make bench` installs it"),
        "conquer": (
            ["Rscript", "-e", CONQUER_VERSION],
            "Debian has r-cran-conquer and libopenblas0",
        ),
    }
    for peer in probes.keys() & wanted:
        command, remedy = probes[peer]
        if shutil.which(command[0]):
            probe = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT)
            if probe.returncode == 0:
                found[peer] = probe.stdout.strip()
        if peer not in found:
            print(f"Skipping {peer}, which is not installed: {remedy}.")
    return {peer: found[peer] for peer in wanted if peer in found}


def select(runs, arguments, peers):
    for run in runs:
        name = f"{run.case} {run.task} {run.variant or run.peer}"
        wanted = re.search(arguments.match, name) and not re.search(arguments.skip, name)
        if wanted and (run.peer in peers or run.peer not in PEERS):
            yield run


def summarise(results):
    """A row for each case and task, with each contestant's time over the first one's."""
    first, *others = names = results.who.unique()
    cells = results.set_index(["case", "task", "who"])
    wide = cells.unstack().reindex(cells.index.droplevel("who").unique())
    ratios = wide.seconds[others].div(wide.seconds[first], axis=0)
    parts = {f"time / {first}": ratios, "seconds": wide.seconds[names]}
    parts |= {"violation": wide.violation[names], "peak MB": wide.peak_mb[names]}
    table = pd.concat(parts, axis=1).dropna(axis=1, how="all")
    lines = [table.to_string(float_format="{:.3g}".format, na_rep="-")]
    for who, ratio in ratios.dropna(axis=1, how="all").items():
        mean, least = gmean(ratio.dropna()), ratio.min()
        lines.append(f"{who} / {first}: geometric mean {mean:.3g}, least {least:.3g}")
    for row in results[results.status != "ok"].itertuples():
        lines.append(f"{row.status}: {row.case}, {row.task}, {row.who}")
    if results.objective.notna().any():
        excess = wide.objective[first] / wide.objective.min(axis=1) - 1
        lines.append(
            f"{first}'s objective exceeds the best by at most {excess.max():.1e} of it"
        )
    if first == "n_jobs=2":
        lines.append(f"identical results: {(wide.checksum.nunique(axis=1) == 1).all()}")
    return "\n".join(lines)


def save(results, suite, peers):
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    libraries = [f"{name} {version(name)}" for name in ("numpy", "numba")]
    header = {
        "command": shlex.join(["python", "-m", "benchmarks.speed", *sys.argv[1:]]),
        "hardware": f"{processors[0]}, {len(processors)} cores",
        "load": f"{os.getloadavg()[0]:.1f}",  # about 1 when nothing else is running
        "software": ", ".join([*peers.values(), *libraries]),
    }
    for column in ("seconds", "peak_mb", "violation"):
        results[column] = results[column].map("{:.4g}".format).astype(float)
    comments = "".join(f"# {key}: {value}\n" for key, value in header.items())
    RESULTS.mkdir(parents=True, exist_ok=True)
    (RESULTS / f"{suite}.csv").write_text(comments + results.to_csv(index=False))


def main():
    arguments = parse_arguments()
    peers = find_peers(arguments.peers)
    with tempfile.TemporaryDirectory() as folder, closing(Runner(folder, arguments.cap)) as run:
        for suite in arguments.suites or SUITES:
            own_tables = arguments.csv and suite in ("columns", "defaults")
            runs = SUITES[suite](arguments.csv) if own_tables else SUITES[suite]()
            runs = list(select(runs, arguments, peers))
            rows = [
                {"case": r.case, "task": r.task, "who": r.variant or r.peer} | run(r)
                for r in tqdm(runs, suite, leave=False, disable=None)
            ]
            if rows:
                results = pd.DataFrame(rows, columns=COLUMNS.split())
                print(f"\n== {suite}\n{summarise(results)}", flush=True)
                if arguments.save:
                    save(results, suite, peers)


if __name__ == "__main__":
    main()
