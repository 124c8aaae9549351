import re
from concurrent.futures import ThreadPoolExecutor

from lanewise.rocm import libraries
from lanewise.rocm.root import root


def test_the_folder_has_rocms_layout():
    for name in ("include/hip/hip_runtime.h", "lib/libamdhip64.so", "lib/libhiprtc.so", "llvm/bin/clang++"):
        assert (root() / name).is_file()


def test_builders_that_race_agree_and_new_libraries_get_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_CACHE_DIR", str(tmp_path / "cache"))
    with ThreadPoolExecutor() as pool:
        (first,) = set(pool.map(lambda _: root(), range(3)))
    assert list(first.parent.iterdir()) == [first]
    monkeypatch.setattr(libraries, "fingerprint", lambda: "another")
    assert root() != first


def test_hipconfig_answers_with_no_line_break(run):
    assert run("hipconfig", "--rocmpath") == str(root())
    assert run("hipconfig", "--platform") == "amd"


def test_hipcc_and_hipconfig_state_one_version(run):
    assert f"HIP version: {run('hipconfig', '--version')}\n" in run("hipcc", "--version")


def test_the_agents_are_the_configured_devices(run, monkeypatch):
    monkeypatch.setenv("LANEWISE_TARGET", "gfx1100")
    monkeypatch.setenv("LANEWISE_DEVICES", "2")
    assert run("rocm_agent_enumerator", "-t", "GPU") == "gfx1100\ngfx1100\n"
    info = run("rocminfo")
    assert re.findall(r"Name: +(gfx\w+)", info) == ["gfx1100"] * 2
    assert re.findall(r"Wavefront Size: +(\d+)", info) == ["32"] * 2


def test_a_module_in_the_working_folder_does_not_shadow_the_tools(run, project):
    (project / "argparse.py").write_text("raise SystemExit(1)")
    assert run("hipconfig", "--compiler") == "clang"
