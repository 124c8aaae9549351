import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from support.command import lanewise

from lanewise import cache
from lanewise.cache import privacy
from lanewise.errors import UsageError
from lanewise.gemm import tuning

NAME = cache.key("an entry")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_CACHE_DIR", str(tmp_path / "mein Cäche"))
    monkeypatch.delenv("LANEWISE_CACHE_MIB", raising=False)
    return tmp_path / "mein Cäche"


def start(*lines):
    code = "\n".join(["import os, pathlib, signal, sys", "from lanewise import cache", *lines])
    return subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def partials(home):
    return [path for path in (home / "partial").iterdir() if not path.name.startswith(".")]


def used_bytes(folder):
    return int(subprocess.check_output(["du", "-sk", folder]).split()[0]) << 10


def fill(folder):
    (folder / "library").write_bytes(b"code" * 10_000)


def test_a_key_keeps_its_parts_apart():
    assert len({cache.key("ab", "c"), cache.key("a", "bc"), cache.key("abc"), cache.key("abc", "")}) == 4


def test_eight_processes_get_right_answers_while_the_cache_is_trimmed(home, monkeypatch):
    monkeypatch.setenv("LANEWISE_CACHE_MIB", "1")
    workers = [
        start(
            "print(flush=True); sys.stdin.read()",
            "folder = cache.folder('rocm', cache.key('f'), lambda new: (new / 'file').write_text('text'))",
            "assert (folder / 'file').read_text() == 'text'",
            "for n in [*range(60)] * 2:",
            "    assert cache.cached(cache.key(str(n)), lambda: bytes([n]) * 30_000) == bytes([n]) * 30_000",
        )
        for _ in range(8)
    ]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        worker.stdin.close()
    assert [worker.wait(120) for worker in workers] == [0] * 8
    assert partials(home) == []
    assert len(list((home / "rocm").iterdir())) == 1


@pytest.mark.parametrize(
    "writing",
    [
        f"pathlib.Path.replace = die; cache.store({NAME!r}, b'data')",
        f"cache.folder('rocm', {NAME!r}, lambda new: ((new / 'half').touch(), die()))",
    ],
)
def test_the_next_write_removes_what_a_killed_one_left(home, writing):
    assert start("die = lambda *_: os.kill(os.getpid(), signal.SIGKILL)", writing).wait() == -9
    assert len(partials(home)) == 1
    assert list(cache.items()) == []
    assert cache.cached(NAME, lambda: b"again") == cache.load(NAME) == b"again"
    assert partials(home) == []


def test_a_write_in_progress_survives_other_writes_and_a_clear():
    def slowly(folder):
        fill(folder)
        cache.store(NAME, b"meanwhile")
        cache.clear()

    assert (cache.folder("rocm", NAME, slowly) / "library").stat().st_size == 40_000


@pytest.mark.parametrize("spoil", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"!"])
def test_what_is_damaged_is_built_again(home, spoil):
    cache.store(NAME, b"data")
    for file in home / "entries" / NAME, cache.folder("rocm", NAME, fill) / "library":
        file.write_bytes(spoil(file.read_bytes()))
    assert cache.cached(NAME, lambda: b"new") == cache.load(NAME) == b"new"
    assert (cache.folder("rocm", NAME, fill) / "library").read_bytes() == b"code" * 10_000


def test_a_file_added_to_a_folder_is_no_damage():
    (cache.folder("rocm", NAME, fill) / "mine").touch()
    assert (cache.folder("rocm", NAME, fill) / "mine").exists()


def test_a_write_that_does_not_fit_costs_only_time(home):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    assert start(full, f"assert cache.cached({NAME!r}, lambda: bytes(9000)) == bytes(9000)").wait() == 0
    assert (partials(home), cache.load(NAME)) == ([], None)


def test_a_cache_that_cannot_exist_costs_time_or_names_the_way_out(home):
    home.touch()
    assert cache.cached(NAME, lambda: b"data") == b"data"
    with pytest.raises(UsageError, match="LANEWISE_CACHE_DIR"):
        cache.folder("rocm", NAME, fill)


def test_all_is_private_under_any_umask(home):
    writing = f"cache.store({NAME!r}, b''); cache.folder('rocm', {NAME!r})"
    assert start("os.umask(0)", writing).wait() == 0
    assert {path.stat().st_mode & 0o077 for path in (home, *home.iterdir(), *home.glob("[er]*/*"))} == {0}


@pytest.mark.parametrize("opened", [".", "entries"])
@pytest.mark.parametrize("mode", [0o777, 0o1777, 0o770])
def test_a_folder_that_others_can_write_is_neither_read_nor_written(home, monkeypatch, opened, mode):
    monkeypatch.setattr(privacy, "_is_own_group", lambda *_: False)
    cache.store(NAME, b"planted")
    (home / opened).chmod(mode)
    with pytest.warns(UserWarning, match="Other users can write"):
        assert cache.cached(NAME, lambda: b"built") == b"built"
    (home / opened).chmod(0o755)
    assert cache.load(NAME) == b"planted"


def test_a_folder_of_another_user_is_not_trusted(home, monkeypatch):
    cache.folder("rocm", NAME, fill)
    if os.geteuid() == 0:
        os.chown(home, 12345, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: 12345)
    with pytest.raises(UsageError, match="Other users can write"):
        cache.folder("rocm", NAME, fill)


def test_entries_and_folders_together_stay_within_the_limit(home, monkeypatch):
    monkeypatch.setenv("LANEWISE_CACHE_MIB", "2")
    draw, root = random.Random(0), cache.folder("rocm", NAME, fill)
    cache.store(NAME, b"in use")
    for number in range(200):
        cache.store(cache.key(str(number)), bytes(draw.choice([10, 10, 5000, 100_000])))
        if number % 4 == 0:
            cache.folder("kernels", cache.key(str(number)), fill)
        os.utime(home / "entries" / NAME, (2**32, 2**32))
        if number % 10 == 0:
            assert used_bytes(home) < 1.03 * (2 << 20)
    cache.store(cache.key("huge"), bytes(3 << 20))
    assert 1 << 20 < used_bytes(home) < 1.03 * (2 << 20)
    assert (cache.load(NAME), cache.load(cache.key("0"))) == (b"in use", None)
    assert root.is_dir()


def test_a_hit_counts_as_a_use(home):
    cache.store(NAME, b"")
    os.utime(home / "entries" / NAME, (0, 0))
    cache.load(NAME)
    assert (home / "entries" / NAME).stat().st_mtime > 0


@pytest.mark.parametrize("limit", ["0", "2G", "-1"])
def test_a_limit_that_is_no_size_is_refused(monkeypatch, limit):
    monkeypatch.setenv("LANEWISE_CACHE_MIB", limit)
    with pytest.raises(UsageError, match="LANEWISE_CACHE_MIB"):
        cache.store(NAME, b"")


def test_the_command_shows_the_cache_and_clears_nothing_of_the_users(home):
    cache.store(NAME, bytes(3 << 20))
    cache.folder("zig", NAME, fill)
    theirs = [home / "notes", home / "entries/diary", home / "rocm/bin/hipcc", home / "partial/draft"]
    for file in theirs:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    shown = lanewise("cache").stdout
    assert shown.startswith(f"{home}: 3.1 MiB of at most 2,048.0 MiB")
    assert [line.split()[:2] for line in shown.splitlines()[1:]] == [["entries", "1"], ["zig", "1"]]
    assert lanewise("cache", "--clear").stdout.startswith("Deleted 3.1 MiB")
    assert list(cache.items()) == []
    assert all(file.exists() for file in theirs)


def test_tuning_results_are_kept_with_the_users_data(tmp_path, monkeypatch):
    monkeypatch.delenv("LANEWISE_TUNING_FILE")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    assert tuning.default_path() == tmp_path / "data/lanewise/gemm-tuning.jsonl"


def test_no_module_keeps_files_in_the_cache_that_the_limit_would_miss():
    source = Path(cache.__file__).parents[1]
    users = {
        str(path.relative_to(source))
        for path in source.rglob("*.py")
        if "cache.directory()" in path.read_text("utf-8")
    }
    assert users == {"cli/cache.py"}
