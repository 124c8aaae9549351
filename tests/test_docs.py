"""The manual's samples run, and its links lead somewhere."""

import importlib.util
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support.command import COMMAND, lanewise

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
# The tutorial quotes pieces of an example, and tests/tile checks that it does so faithfully.
QUOTING = {"tutorial.md"}
OPTIONAL_PACKAGES = ("torch", "triton")


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", PAGES[page].read_text("utf-8"))


def can_run(sample):
    return all(importlib.util.find_spec(name) for name in OPTIONAL_PACKAGES if f"import {name}" in sample)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python") and page not in QUOTING])
def test_a_pages_python_samples_run_in_order(page, tmp_path):
    samples = list(filter(can_run, blocks(page, "python")))
    if not samples:
        pytest.skip("It needs PyTorch or Triton.")
    (tmp_path / "page.py").write_text("\n".join(samples), "utf-8")
    command = [sys.executable, "page.py"]
    if any("import triton" in sample for sample in samples):
        command = [*COMMAND, "run", *command]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def test_the_readmes_report_is_real():
    (session,) = blocks("README.md", "console")
    command, report = session.split("\n", 1)
    done = lanewise(*shlex.split(command.removeprefix("$ lanewise ")), cwd=ROOT)
    assert (done.returncode, done.stderr) == (66, report)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", PAGES[page].read_text("utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = PAGES[page].parent / path if path else PAGES[page]
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}
