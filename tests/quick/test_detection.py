import json
import zipfile
from pathlib import Path

import pytest

from radtune.machine import linux
from radtune.machine.detect import interpret
from radtune.machine.sdks import has_kernels, read_sdks
from support.standins import (
    CODE_PAGE,
    IGPU,
    RX_6700_XT,
    SDK_62,
    WINDOWS,
    gaming_pc,
    hipinfo,
    write,
    write_json,
)

PUBLISHED = Path(__file__).parents[3] / "shared" / "cases" / "hipinfo"
published = pytest.mark.skipif(not PUBLISHED.is_dir(), reason="the published hipInfo outputs are not here")


@pytest.fixture
def detect(radtune, tmp_path):
    return lambda **machine: radtune("detect", "--machine", write_json(tmp_path / "machine.json", machine))


def pci(device, revision="C1", name=None, vendor="1002"):
    return {
        "Name": name,
        "PNPDeviceID": f"PCI\\VEN_{vendor}&DEV_{device}&SUBSYS_00000000&REV_{revision}\\4&1",
    }


@published
def test_published_hipinfo_outputs(radtune):
    expected = json.loads((PUBLISHED / "expected.json").read_text())
    assert set(expected) == {path.name for path in PUBLISHED.glob("*.txt")}
    for name, case in expected.items():
        answer = radtune("detect", "--machine", PUBLISHED / name)
        assert [
            (g["name"], g["gfx"], g["arch"], g["hip_index"], g["integrated"]) for g in answer["gpus"]
        ] == [
            (g["name"], g["gfx"], g.get("gcnArchName", g["gfx"]), g["index"], g["integrated"])
            for g in case["gpus"]
        ]
        assert answer["selected"] == (len(case["gpus"]) - 1 if case["gpus"] else None)


@published
def test_published_adapters(detect):
    for adapter in json.loads((PUBLISHED / "video-controllers.json").read_text())["adapters"]:
        (gpu,) = detect(adapters=[adapter])["gpus"]
        identifiable = "PNPDeviceID" in adapter or adapter.get("Name") not in (
            None,
            "AMD Radeon(TM) Graphics",
        )
        assert gpu["gfx"] == (adapter["gfx"] if identifiable else None), adapter
        assert gpu["vram_bytes"] != 4293918720


@pytest.mark.parametrize(
    ("adapter", "gfx", "integrated"),
    [
        (pci("164C", name="AMD Radeon(TM) Graphics"), "gfx90c", True),
        (pci("1681", name="AMD Radeon(TM) Graphics"), "gfx1035", True),
        (pci("7480", name="AMD Radeon(TM) Graphics"), "gfx1102", False),
        ({"Name": "AMD Radeon(TM) Graphics"}, None, None),
        (pci("73FF", "DF"), "gfx1031", False),
        (pci("73FF", "C1"), "gfx1032", False),
        (pci("73ff", "99"), "gfx1032", False),
        ({"Name": "AMD Radeon RX 6750 GRE 10GB"}, "gfx1031", False),
        ({"Name": "AMD Radeon RX 6800"}, "gfx1030", False),
        ({"Name": "AMD Radeon RX 6800M"}, "gfx1031", False),
        ({"Name": "AMD Radeon RX 6800S"}, "gfx1032", False),
        ({"Name": "AMD Radeon RX 7700 XT"}, "gfx1101", False),
        ({"Name": "AMD Radeon(TM) RX 7700S"}, "gfx1102", False),
        ({"Name": "AMD Radeon RX 5600M"}, "gfx1010", False),
        ({"Name": "AMD Radeon Pro 5600M"}, "gfx1011", False),
        ({"Name": "AMD Radeon(TM) 840M Graphics"}, None, None),
        (pci("1114", "C3", "AMD Radeon(TM) 840M Graphics"), "gfx1152", True),
        (pci("1902", "C0", "AMD Radeon(TM) 840M Graphics"), "gfx1153", True),
        ({"Name": "AMD Radeon(TM) Vega 10 Graphics"}, "gfx902", True),
        ({"Name": "Radeon RX Vega"}, "gfx900", False),
        ({"Name": "Radeon RX Vega 64"}, "gfx900", False),
        ({"Name": "Radeon RX Vega M GH Graphics"}, "gfx803", False),
        ({"Name": "AMD Radeon(TM) 880M Graphics"}, "gfx1150", True),
        ({"Name": "AMD Radeon 780M Graphics"}, "gfx1103", True),
        ({"Name": "AMD Radeon RX 9060"}, "gfx1200", False),
        ({"Name": "amd radeon rx 6700 xt"}, "gfx1031", False),
        (pci("73DF", name="AMD Radeon RX 7900 XTX"), "gfx1031", False),
        (pci("73DF", name="NVIDIA GeForce", vendor="10DE"), None, None),
    ],
)
def test_misleading_names_and_ids(detect, adapter, gfx, integrated):
    (gpu,) = detect(adapters=[adapter])["gpus"]
    assert (gpu["gfx"], gpu["integrated"]) == (gfx, integrated)


@pytest.mark.parametrize(
    ("arch", "gfx"),
    [("Ellesmere", "gfx803"), ("Baffin", "gfx803"), ("gfx804", "gfx803"), ("gfx1010:xnack-", "gfx1010")],
)
def test_hip_names_are_normalised_and_the_suffix_is_kept(detect, arch, gfx):
    (gpu,) = detect(hipinfo=hipinfo(("A card", arch, False, 8)))["gpus"]
    assert (gpu["gfx"], gpu["arch"]) == (gfx, arch.lower())


def test_half_the_compute_units_is_no_finding(detect):
    text = hipinfo((RX_6700_XT["Name"], "gfx1031", False, 12)) + "multiProcessorCount:  20\n"
    assert detect(adapters=[RX_6700_XT], hipinfo=text)["findings"] == []


def test_an_unknown_id_is_answered_by_hip(detect):
    name = "AMD Radeon RX 10070"
    answer = detect(adapters=[pci("FFF0", name=name)], hipinfo=hipinfo((name, "gfx1300", False, 16)))
    assert [(g["gfx"], g["hip_index"]) for g in answer["gpus"]] == [("gfx1300", 0)]


def test_hip_outranks_the_pci_id(detect):
    answer = detect(adapters=[RX_6700_XT], hipinfo=hipinfo((RX_6700_XT["Name"], "gfx1032", False, 8)))
    assert [g["gfx"] for g in answer["gpus"]] == ["gfx1032"]


def test_the_card_is_selected_though_hip_lists_a_larger_igpu_first(detect):
    answer = detect(**gaming_pc(adapters=[{"Name": "Parsec Virtual Display Adapter"}, IGPU, RX_6700_XT]))
    card = answer["gpus"][answer["selected"]]
    assert (answer["selected"], card["gfx"], card["hip_index"]) == (2, "gfx1031", 1)
    assert (card["driver"], card["vram_bytes"]) == ("32.0.21045.1000", round(11.98 * 2**30))
    assert [(sdk["version"], sdk["has_kernels"]) for sdk in answer["hip_sdks"]] == [("6.2", False)]


def test_twin_cards_are_told_apart_by_bus(detect):
    twin = (RX_6700_XT["Name"], "gfx1031", False, 12)
    answer = detect(
        adapters=[{**RX_6700_XT, "BusNumber": bus} for bus in (4, 3)], hipinfo=hipinfo(twin, twin)
    )
    assert [gpu["hip_index"] for gpu in answer["gpus"]] == [1, 0]


def test_a_card_without_its_driver_is_still_selected(detect):
    bare = {**pci("73DF", name="Microsoft Basic Display Adapter"), "DriverVersion": "10.0.22621.1"}
    answer = detect(adapters=[IGPU, bare])
    assert (answer["selected"], answer["gpus"][1]["name"]) == (1, "AMD Radeon RX 6700 XT")
    assert "No AMD driver" in answer["findings"][0]["message"]


@pytest.mark.parametrize("card", [pci("FFF0"), pci("2684", name="NVIDIA GeForce RTX 4090", vendor="10DE")])
def test_the_igpu_is_never_selected_beside_a_card(detect, card):
    assert detect(adapters=[IGPU, card])["selected"] is None


def test_an_igpu_alone_is_selected(detect):
    assert detect(adapters=[{"Name": "OrayIddDriver Device"}, IGPU])["selected"] == 1


def test_no_gpu_still_gives_every_key(detect):
    assert detect() == {"gpus": [], "selected": None, "hip_sdks": [], "installs": [], "findings": []}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", CODE_PAGE])
def test_a_recording_reads_the_same_however_it_was_saved(radtune, detect, tmp_path, encoding):
    machine = gaming_pc(hip_sdks=[{**SDK_62, "path": "D:\\Größe\\6.2"}])
    with zipfile.ZipFile(tmp_path / "bundle.zip", "w") as bundle:
        bundle.writestr("report/machine.json", json.dumps(machine, ensure_ascii=False).encode(encoding))
    assert radtune("detect", "--machine", tmp_path / "bundle.zip") == detect(**machine)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"adapters": [{"Name": 3}]}', "adapters[0].Name"),
        ("not json", "not in the expected form"),
        ('{"format": 2}', "newer Radtune"),
        ("[" * 100_000, "not in the expected form"),
        (" " * 5_000_000, "larger than"),
    ],
    ids=["type", "text", "newer", "nested", "huge"],
)
def test_a_bad_recording_is_refused_with_its_cause(radtune, tmp_path, content, cause):
    assert cause in radtune("detect", "--machine", write(tmp_path, {"m": content}) / "m", code=2)["error"]


@pytest.mark.skipif(WINDOWS, reason="sysfs names hold colons")
def test_sysfs(tmp_path):
    def device(address, model, kind="0x030000", **more):
        fields = {"class": kind, "vendor": "0x1002", "device": model, "revision": "0xc1", **more}
        return {f"bus/pci/devices/{address}/{name}": f"{value}\n" for name, value in fields.items()}

    def node(number, version, bus):
        text = f"gfx_target_version {version}\nlocation_id {bus << 8}\n"
        return {f"class/kfd/kfd/topology/nodes/{number}/properties": text}

    card = device("0000:0a:00.0", "0x73df", mem_info_vram_total=12 * 2**30)
    files = card | device("0000:0a:00.1", "0xab28", "0x040300") | device("0000:11:00.0", "0x1638")
    machine = interpret(
        linux.observe(write(tmp_path, files | node(0, 0, 0) | node(2, 90012, 17) | node(10, 100301, 10)))
    )
    assert [(g.gfx, g.hip_index, g.integrated) for g in machine.gpus] == [
        ("gfx1031", 1, False),
        ("gfx90c", 0, True),
    ]
    assert (machine.selected, machine.gpus[0].name, machine.gpus[0].vram_bytes) == (
        0,
        "AMD Radeon RX 6700 XT",
        12 * 2**30,
    )


def test_sdks_are_judged_by_what_is_on_disk(tmp_path):
    files = {
        "6.2/bin/rocblas.dll": "",
        "6.2/bin/rocblas/library/TensileLibrary_lazy_gfx1031.dat": "",
        "6.2/bin/rocblas/library/Kernels.so-000-gfx1030.hsaco": "",
        "5.7/bin/rocblas/library/TensileLibrary_lazy_gfx1030.dat": "",
        "sdk/bin/rocblas.dll": "",
        "sdk/bin/.hipVersion": "HIP_VERSION_MAJOR=6\r\nHIP_VERSION_MINOR=4\r\nHIP_VERSION_PATCH=50101\r\n",
    }
    sdks = read_sdks(write(tmp_path, files).iterdir(), active=tmp_path / "sdk")
    assert [(s.version, s.active, has_kernels(s, "gfx1031"), has_kernels(s, "gfx1030")) for s in sdks] == [
        ("6.2", False, True, False),
        ("6.4", True, False, False),
    ]


@pytest.mark.parametrize(("old", "new"), [(" ", "\N{NO-BREAK SPACE}"), ("\n", "\r"), ("\n", "  \r\n\r\n   ")])
def test_hipinfo_as_pasted(radtune, detect, tmp_path, old, new):
    text = gaming_pc()["hipinfo"]
    pasted = write(tmp_path, {"hipinfo.txt": text.replace(old, new)}) / "hipinfo.txt"
    assert radtune("detect", "--machine", pasted) == detect(hipinfo=text)
