"""Small host libraries from C, LLVM IR or assembly, with no system compiler."""

from collections.abc import Mapping, Sequence

from lanewise import cache
from lanewise.compiler import headers, host, portable, zig
from lanewise.errors import CompileError


def build_library(
    sources: Mapping[str, str],
    *,
    soname: str,
    version_script: str | None = None,
    options: Sequence[str] = (),
    link_options: Sequence[str] = (),
) -> bytes:
    """A shared object, cached, which may call the C library and nothing else.

    `sources` maps file names to text. Names that end in .c, .ll, .s or .S are compiled, and the rest are
    there to be included, as are the HIP headers. `options` go to clang and `link_options` to lld.
    """

    def build() -> bytes:
        with zig.scratch_folder() as scratch:
            for name, text in sources.items():
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                (scratch / name).write_text(text, encoding="utf-8", errors="surrogateescape")
            objects = {
                name: scratch / f"{name}.o" for name in sources if name.endswith((".c", ".ll", ".s", ".S"))
            }
            for name, output in objects.items():
                zig.clang(
                    *("-O2", "-fPIC", "-Qunused-arguments", "-Wno-override-module", f"-I{scratch}", *options),
                    *(
                        f"-isystem{headers.INCLUDE_DIRECTORY}",
                        *headers.bundled_flags(host.MACHINE, cxx=False),
                    ),
                    *portable.Search([]).anonymising_flags(scratch),
                    *("-c", scratch / name, "-o", output),
                )
            flags = [f"-soname={soname}", *link_options]
            if version_script is not None:
                (scratch / "versions").write_text(version_script, encoding="utf-8")
                flags.append(f"--version-script={scratch / 'versions'}")
            if undefined := host.link_shared(list(objects.values()), scratch / "library.so", flags):
                raise CompileError("\n".join(undefined.values()))
            return (scratch / "library.so").read_bytes()

    key = portable.key(
        "library",
        headers.fingerprint(),
        host.support_fingerprint(),
        soname,
        repr(version_script),
        cache.key(*sources, *sources.values()),
        cache.key(*options),
        cache.key(*link_options),
    )
    return cache.cached(key, build)
