import io
import os
import random
import unicodedata
import zipfile

import pytest

from rayserve_infra.manifests.serve.code import MAX_ARCHIVE_BYTES, pack
from tests.builders import refusal, write

KEY = "-----BEGIN " + "PRIVATE KEY-----"


def shipped(folder):
    return sorted(name.removeprefix("code/") for name in zipfile.ZipFile(io.BytesIO(pack(folder).archive)).namelist())


def test_the_digest_depends_on_names_and_contents_alone(tmp_path):
    here = write(tmp_path / "here", {"a.py": "1", "pkg/é.py": "2"})
    clutter = {"__pycache__/a.pyc": "", ".DS_Store": "", "env/pyvenv.cfg": "", ".env": "A=1"}
    there = write(tmp_path / "there", {unicodedata.normalize("NFD", "pkg/é.py"): "2", "a.py": "1", **clutter})
    (there / "a.py").chmod(0o755)
    os.utime(there / "a.py", (0, 0))
    # The literal is a promise: another value would restart every user's cluster.
    assert pack(here).digest == pack(there).digest == "32c6470e2a"
    assert pack(write(here, {"a.py": "3"})).digest != pack(there).digest
    (there / "a.py").rename(there / "b.py")
    assert pack(there).digest != "32c6470e2a"


def test_ignore_files_apply_as_in_git(tmp_path):
    files = dict.fromkeys(["a.py", "w.pt", "keep.pt", "data/x", "sub/top", "top", "sub/n.txt", "n.txt", "doc.md"], "")
    rules = {".gitignore": "data/\n/top\n!keep.pt\n", "sub/.gitignore": "*.txt", ".rayignore": "*.md"}
    write(tmp_path, {".git/HEAD": "", ".gitignore": "*.pt\n"})
    assert shipped(write(tmp_path / "app", files | rules)) == ["a.py", "keep.pt", "n.txt", "sub/top"]


def test_a_folder_that_the_repository_ignores_is_shipped_under_the_other_rules(tmp_path):
    write(tmp_path, {".git/HEAD": "", ".gitignore": "build/\n*.yaml", "build/app/a.py": "", "build/app/s.yaml": ""})
    assert shipped(tmp_path / "build" / "app") == ["a.py"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_ignore_file_as_windows_saves_it_reads_like_a_clean_one(tmp_path, encoding):
    rules = "big.bin\r\n# weights\r\n\r\ndata/\r\n".encode(encoding)
    assert shipped(write(tmp_path, {".gitignore": rules, "big.bin": "", "data/x": "", "a.py": ""})) == ["a.py"]


def test_secrets_stay_behind_even_if_an_ignore_file_asks_for_them(tmp_path):
    secrets = {".env": "", "sub/.env.prod": "", "TLS.KEY": "", "tls.pem": f"{KEY}\nMII", "sa.json": f'"{KEY}\\nMII"'}
    harmless = {"ca.pem": "-----BEGIN CERTIFICATE-----\nMII", "env.py": f'HEADER = "{KEY}"'}
    write(tmp_path, secrets | harmless | {".gitignore": "!.env"})
    (tmp_path / "settings").symlink_to(".env")
    assert shipped(tmp_path) == sorted(harmless)
    assert set(pack(tmp_path).withheld) == {*secrets, "settings"}


def test_a_link_out_of_the_folder_is_refused(tmp_path):
    write(tmp_path, {"outside": "", "app/a.py": ""})
    (tmp_path / "app" / "link").symlink_to("../outside")
    assert "link is a link" in refusal(pack, tmp_path / "app")[""].message


@pytest.mark.parametrize("size", [MAX_ARCHIVE_BYTES + 1, 60 * MAX_ARCHIVE_BYTES])
def test_a_folder_past_the_limit_is_refused_with_its_largest_files(tmp_path, size):
    write(tmp_path, {"a.py": "", "weights.bin": random.Random(0).randbytes(MAX_ARCHIVE_BYTES + 1)})
    os.truncate(tmp_path / "weights.bin", size)
    finding = refusal(pack, tmp_path)[""]
    assert f"weights.bin ({size:,})" in finding.message
    assert ".rayignore" in finding.help


def test_the_limit_is_on_the_compressed_size(tmp_path):
    assert shipped(write(tmp_path, {"a.py": "#" * 3 * MAX_ARCHIVE_BYTES})) == ["a.py"]


def test_a_missing_or_empty_folder_is_refused(tmp_path):
    assert "is not a folder" in refusal(pack, tmp_path / "none")[""].message
    assert "no file to ship" in refusal(pack, tmp_path)[""].message
