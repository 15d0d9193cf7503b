import hashlib
import json

import check_catalog
from support.standins import PACK_1031, write_json


def test_the_maintainers_check_records_hashes_and_reports_what_has_moved(depot, capsys):
    depot.raw["packs"] = [pack for pack in depot.raw["packs"] if pack["url"].endswith(PACK_1031)]
    depot.mirror.files |= {"7zr.exe": b"MZ", "sdk_page": b"", "vc_runtime": b""}
    path = depot.catalog
    del depot.raw["packs"][0]["sha256"]
    write_json(path, depot.raw)

    assert check_catalog.main([str(path)]) == 0, capsys.readouterr().out

    digest = hashlib.sha256(depot.mirror.files[PACK_1031]).hexdigest()
    assert json.loads(path.read_bytes())["packs"][0]["sha256"] == digest
    depot.mirror.files |= {PACK_1031: b"another file", "rocm/torchaudio/": b""}
    capsys.readouterr()
    assert check_catalog.main([str(path)]) == 1
    failed = [line for line in capsys.readouterr().out.splitlines() if line.startswith("FAILED")]
    assert ["checksum differs" in failed[0], "no longer lists" in failed[1], len(failed)] == [True, True, 2]
    assert json.loads(path.read_bytes())["packs"][0]["sha256"] == digest
