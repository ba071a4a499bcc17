"""Real programs for each instruction set, by GCC and Clang at several levels of optimisation."""

import re
import subprocess
import sys

import pytest
from binaries import CLANG, DATA, build, line_of, need, sites_by_function, summary

from atomics.audit import nvrtc
from atomics.codegen.nvidia import find_tool
from atomics.scan.scanning import scan
from atomics.symbols.binary import Binary

HOST, CUDA, AMD = DATA / "host_sites.cpp", DATA / "cuda_sites.cu", DATA / "amd_sites.hip"
ARM = "aarch64-linux-gnu-g++"
HOST_COMPILERS = {
    "gcc x86": ["x86_64-linux-gnu-g++"],
    "clang x86": [CLANG, "--target=x86_64-linux-gnu", "-Wno-atomic-alignment"],
    "gcc outlined": [ARM, "-moutline-atomics"],
    "gcc lse": [ARM, "-march=armv8.1-a"],
    "gcc exclusive": [ARM, "-mno-outline-atomics"],
    "clang outlined": [CLANG, "--target=aarch64-linux-gnu", "-Wno-atomic-alignment", "-moutline-atomics"],
    "clang lse": [CLANG, "--target=aarch64-linux-gnu", "-Wno-atomic-alignment", "-march=armv8.1-a"],
    "clang exclusive": [CLANG, "--target=aarch64-linux-gnu", "-Wno-atomic-alignment", "-mno-outline-atomics"],
}
ON_HOST = {
    "native_add": ("native", "add"),
    "looped_add": ("cas", "add"),
    "looped_double": ("cas", "add"),
    "looped_product": ("cas", "mul"),
    "looped_max": ("cas", "max"),
    "early_min": ("cas", "min"),
    "counted_loop": ("cas", "add"),
    "add_unless_zero": ("cas", "other"),
    "once": ("native", "compare_exchange"),
    "once_each": ("native", "compare_exchange"),
    "probe": ("native", "compare_exchange"),
    "branch_on_exchange": ("native", "exchange"),
    "work_queue": ("native", "add"),
    "locked_add": ("lock", "add"),
    "byte_lock": ("lock", None),
    "bit_lock": ("lock", None),
    "cas_lock": ("lock", None),
    "fence": ("fence", None),
    "on_the_stack": ("native", "add"),
    "by_library": ("library", "exchange"),
}


@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2", "-O3", "-Os"])
@pytest.mark.parametrize("name", HOST_COMPILERS)
def test_host_code(tmp_path, name, level):
    if (name, level) == ("clang exclusive", "-O0"):
        level = "-Oz"  # at -O0 it really makes a CAS loop of every atomic
    library = build(tmp_path / "lib.so", *HOST_COMPILERS[name], level, "-g", "-shared", "-fPIC", HOST)
    sites = sites_by_function(library)
    found = {function: {(s["mechanism"], s["op"]) for s in sites.get(function, [])} for function in ON_HOST}
    expected = {function: {kind} for function, kind in ON_HOST.items()}
    for function in ("looped_max", "bit_lock", "locked_add") if level == "-O0" else ():  # which may not tell their op
        assert {mechanism for mechanism, _ in found.pop(function)} <= {expected.pop(function).pop()[0], "cas"}
    assert found == expected
    assert summary(sites)["looped_add"] == {("cas", "add", 64, True)}
    assert summary(sites)["looped_double"] == {("cas", "add", 64, False)}
    assert summary(sites)["native_add"] == {("native", "add", 64, "exclusive" in name)}
    for function, marker in (("looped_add", "LOOP(looped_add"), ("native_add", "fetch_add(5)")):
        assert all(site["source"].endswith(line_of(HOST, marker)) for site in sites[function])


@pytest.mark.parametrize("name", ["gcc x86", "clang x86", "gcc outlined", "clang lse"])
def test_objects_archives_and_stripped_libraries_agree_with_the_library(tmp_path, name):
    compile_ = *HOST_COMPILERS[name], "-O2", "-fPIC", HOST
    whole = summary(sites_by_function(build(tmp_path / "lib.so", *compile_, "-shared")))
    own = {function: whole[function] for function in ON_HOST}
    member = build(tmp_path / "a_member_with_a_long_name.o", *compile_, "-c", "-g", "-ffunction-sections")
    subprocess.run([need("ar"), "rc", tmp_path / "lib.a", member], check=True)
    subprocess.run(["ar", "rcT", tmp_path / "thin.a", member], check=True)
    for path in (member, tmp_path / "lib.a", tmp_path / "thin.a"):
        sites = sites_by_function(path)
        assert {function: summary(sites)[function] for function in ON_HOST} == own
        assert sites["looped_add"][0]["source"].endswith(line_of(HOST, "LOOP(looped_add"))
    assert sites_by_function(tmp_path / "lib.a")["once"][0]["binary"].endswith(f"lib.a({member.name})")

    def places(*flags):
        sites = sites_by_function(build(tmp_path / "bare.so", *compile_, "-shared", "-fvisibility=hidden", *flags))
        return sorted((s["address"], s["mechanism"], s["op"]) for own in sites.values() for s in own)

    assert places("-s") == places()


@pytest.mark.parametrize("flags", [("-fpie", "-pie"), ("-fno-pic", "-no-pie", "-fno-dwarf2-cfi-asm")])
@pytest.mark.parametrize("name", ["gcc x86", "gcc outlined"])
def test_a_stripped_programs_functions_are_found_in_its_unwinding_table(tmp_path, name, flags):
    """The second flags give a table of plain addresses, as in NVIDIA's ptxas."""
    source = tmp_path / "app.cpp"
    source.write_text("void f(); int g() { try { f(); } catch (...) {} return 0; } int main() { return g(); }")
    (tmp_path / "f.cpp").write_text("void f() {}")

    def functions(*more):
        return Binary(str(build(tmp_path / "app", *HOST_COMPILERS[name], *flags, *more, source, "f.cpp"))).symbols

    own = {start for start, symbol in functions().items() if symbol in ("_Z1fv", "_Z1gv", "main")}
    assert len(own) == 3 and own <= functions("-s").keys()


@pytest.mark.parametrize(
    ("name", "objdump", "pattern"),
    [
        ("gcc x86", "x86_64-linux-gnu-objdump", r"lock |xchg .*\(|mfence|call.*<__atomic"),
        ("gcc lse", "aarch64-linux-gnu-objdump", r"\t(cas|swp|ldadd|ldset|dmb|b.*<__atomic)"),
    ],
)
def test_addresses_are_those_of_the_plain_disassembler(tmp_path, name, objdump, pattern):
    library = build(
        tmp_path / "lib.so", *HOST_COMPILERS[name], "-O2", "-shared", "-fPIC", "-fno-optimize-sibling-calls", HOST
    )
    lines = subprocess.check_output([need(objdump), "-d", "-j.text", "--no-show-raw-insn", library], text=True)
    expected = [int(line.partition(":")[0], 16) for line in lines.splitlines() if re.search(pattern, line)]
    assert sorted(site["address"] for own in sites_by_function(library).values() for site in own) == expected


def test_static_functions_of_one_name_are_all_kept(tmp_path):
    for name, body in {"a": "__atomic_fetch_add(p, 1, 0)", "b": "__atomic_thread_fence(5)"}.items():
        source = f"__attribute__((noinline)) static void f(int* p) {{ {body}; }} void {name}(int* p) {{ f(p); }}"
        (tmp_path / f"{name}.cpp").write_text(source)
    library = build(tmp_path / "lib.so", "g++", "-shared", "-fPIC", "a.cpp", "b.cpp")
    assert [site["mechanism"] for site in sites_by_function(library)["f(int*)"]] == ["native", "fence"]


def test_newer_aarch64_instructions(tmp_path):
    (tmp_path / "a.s").write_text("f: swppal x0, x1, [x2]\n ldsetp x0, x1, [x2]\n .inst 0xfc200041\n ret\n")
    found = scan([build(tmp_path / "a.o", CLANG, "--target=aarch64-linux-gnu", "-march=armv9.4-a+lse128", "-c", "a.s")])
    assert [(s.code, s.op, s.bits, s.real) for s in found.measurements[0].sites] == [
        ("swppal x0, x1, [x2]", "exchange", 128, False),
        ("ldsetp x0, x1, [x2]", "or", 128, False),
        ("ldfadd d0, d1, [x2]", "add", 64, True),
    ]


def test_openmp_runtime_calls_are_named(tmp_path):
    (tmp_path / "a.cpp").write_text("void f(long double* p) {\n#pragma omp atomic\n*p += 1;\n}")
    (site,) = sites_by_function(build(tmp_path / "a.o", "g++", "-O2", "-fopenmp", "-c", "a.cpp"))["f(long double*)"]
    assert (site["mechanism"], site["code"]) == ("library", "call GOMP_atomic_start")


ON_CUDA = {
    "native_add": {("native", "add", 64, False)},
    "system_add": {("native", "add", 32, False)},
    "once": {("native", "compare_exchange", 32, False)},
    "fence": {("fence", None, None, False)},
    "looped_add": {("cas", "add", 64, True)},
    "looped_double": {("cas", "add", 64, True)},
    "short_add": {("cas", "add", 16, False)},
    "shared_double": {("cas", "add", 64, False)},
    "probe": {("native", "compare_exchange", 32, False)},
    "locked_add": {("lock", "add", 32, True)},
}


@pytest.mark.parametrize("level", ["-O1", "-O3"])
@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_90", "sm_90a", "sm_100", "sm_120"])
def test_cuda_code(tmp_path, arch, level):
    flags = f"-arch={arch}", "-lineinfo", f"--ptxas-options={level}", "-w"
    sites = sites_by_function(build(tmp_path / "a.cubin", sys.executable, "-P", nvrtc.__file__, *flags, CUDA))
    assert summary(sites) == ON_CUDA
    assert sites["looped_add"][0]["arch"] == arch.rstrip("a")
    assert sites["native_add"][0]["source"].endswith(line_of(CUDA, "KERNEL native_add"))
    assert [sites[name][0]["scope"] for name in ("native_add", "system_add")] == ["device", "system"]
    assert sites["shared_double"][0]["memory"] == "shared"
    assert "32-bit type" in sites["short_add"][0]["remedy"] and "device scope" in sites["system_add"][0]["remedy"]


@pytest.mark.parametrize("packing", ["none", "speed", "size"])
@pytest.mark.slow
def test_every_architecture_of_a_fat_binary_agrees_with_cuobjdump(tmp_path, packing):
    codes = [f"-gencode=arch=compute_{n},code=[sm_{n},compute_{n}]" for n in (80, 90)]
    flags = [f"--compress-mode={packing}", *["-Xfatbin=-compress-all"] * (packing != "none")]
    program = build(tmp_path / "a.o", "nvcc", "-c", "-w", *codes, *flags, CUDA)
    run = scan([program])
    assert not [each for each in run.measurements if each.status == "failed"]
    for arch in ("sm_80", "sm_90"):
        text = subprocess.check_output([find_tool("cuobjdump"), "-sass", "-arch", arch, program], text=True)
        expected = re.findall(r"/\*(\w{4})\*/ +(?:@\S+ )?(?:ATOM|RED[G.]|MEMBAR)", text)
        sites = sites_by_function(program, archs=[arch])
        assert summary(sites) == ON_CUDA
        assert sorted(s["address"] for own in sites.values() for s in own) == sorted(int(a, 16) for a in expected)


def hip(path, *flags):
    return build(path, CLANG, "-x", "hip", "-nogpulib", "-nogpuinc", "-g", "-c", *flags, AMD)


@pytest.mark.parametrize("level", ["-O1", "-O3"])
@pytest.mark.parametrize(
    ("arch", "single", "double"),
    [("gfx908", True, False), ("gfx90a", True, True), ("gfx942", None, None), ("gfx1100", True, False)],
)
def test_amd_code(tmp_path, arch, single, double, level):
    def added(bits, missed):
        return {("native", "add", bits, False) if missed is None else ("cas", "add", bits, missed)}

    sites = sites_by_function(hip(tmp_path / "a.o", f"--offload-arch={arch}", level))
    assert summary(sites) == {
        "native_add": added(64, None),
        "float_add": added(32, single),
        "double_add": added(64, double),
        "short_add": added(16, False),
        "fence": {("fence", None, None, False)},
        "once": {("native", "compare_exchange", 32, False)},
        "probe": {("native", "compare_exchange", 32, False)},
        "looped_add": added(64, True),
        "spin_lock": {("lock", None, 32, None)},
    }
    assert sites["float_add"][0]["arch"] == arch
    assert sites["float_add"][0]["source"].endswith(line_of(AMD, "KERNEL float_add"))
    if single:
        assert "-munsafe-fp-atomics" in sites["float_add"][0]["remedy"]
        cured = summary(
            sites_by_function(hip(tmp_path / "b.o", f"--offload-arch={arch}", level, "-munsafe-fp-atomics"))
        )
        assert (cured["float_add"], cured["double_add"]) == (added(32, None), added(64, None if double else False))


@pytest.mark.parametrize(
    "form", [[], ["--offload-compress"], ["--offload-device-only"], ["--offload-device-only", "--offload-compress"]]
)
def test_offload_bundles(tmp_path, form):
    sites = sites_by_function(
        hip(tmp_path / "a", "--offload-arch=gfx90a:xnack-", "--offload-arch=gfx942", "-O2", *form)
    )
    assert {(s["arch"], s["mechanism"]) for s in sites["double_add"]} == {
        ("gfx90a:xnack-", "cas"),
        ("gfx942", "native"),
    }
    assert {s["arch"] for s in sites_by_function(tmp_path / "a", archs=["gfx90a"])["once"]} == {"gfx90a:xnack-"}


def test_a_bare_code_object(tmp_path):
    bare = hip(tmp_path / "a.hsaco", "--offload-arch=gfx90a", "-O2", "--offload-device-only", "--no-gpu-bundle-output")
    assert sites_by_function(bare)["double_add"][0]["arch"] == "gfx90a"
