"""Drafts and saving, without a server or a browser."""

import os
from dataclasses import replace

import pytest
from support import T

import ifthen
from ifthen.errors import InputError, OutputError
from ifthen.explorer.documents import Documents, Key, WouldReplace
from ifthen.explorer.drafts import Draft, Drafts
from ifthen.explorer.reach import MissingFile

NEW = Key("new", "one")


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts an explorer's documents in the folder `work`, and gives them with the first model's key."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")

    def started(file=None):
        (uploads := tmp_path / f"uploads{len(list(tmp_path.iterdir()))}").mkdir()
        documents = Documents(uploads, Drafts(tmp_path / "state"), file and tmp_path / file)
        return documents, documents.start()

    return started


def typed(documents, key, more, writer="a", opened=None):
    opened = opened or documents.open(key)
    text, serial = opened["text"] + more, opened["serial"] + 1
    draft = Draft(str(key), opened["title"], opened["original"], text, writer=writer, serial=serial)
    return documents.keep(draft, opened["version"])


def given(documents, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return documents.received(tmp_path / name, f"digest{abs(hash(text))}")


def test_the_last_model_worked_on_comes_first_and_only_its_user_can_read_it(start, tmp_path):
    documents, first = start()
    assert first == Key("example", "ski-trip")
    typed(documents, NEW, "# mine")
    documents, first = start()
    assert first == NEW and documents.open(first)["text"].endswith("# mine")
    if os.name == "posix":
        assert not any(
            path.stat().st_mode & 0o77 for path in [tmp_path / "state", *(tmp_path / "state").iterdir()]
        )


def test_no_order_of_arrival_loses_a_text(start):
    documents, _ = start()
    stale = documents.open(NEW)
    typed(documents, NEW, "1")
    between = documents.open(NEW)
    typed(documents, NEW, "2")
    assert typed(documents, NEW, "late", opened=stale) == NEW  # the same tab's older version is dropped
    copies = [typed(documents, NEW, more, writer, between) for more, writer in [("b", "b"), ("c", "c")]]
    assert [documents.open(key)["text"][-2:] for key in [NEW, *copies]] == ["12", "1b", "1c"]
    with pytest.raises(InputError, match="another tab"):
        documents.forget(NEW, between["version"])


def test_a_draft_follows_a_renamed_network_but_not_a_copied_model(start, tmp_path):
    ifthen.parse(T).solve().save(tmp_path / "old.bif")
    typed(*start("old.bif"), "learn A")
    (tmp_path / "old.bif").rename(tmp_path / "new.bif")
    documents, key = start("new.bif")
    text = documents.open(key)["text"]
    assert text.startswith('prior "new.bif"') and text.endswith("learn A")

    for name in ("one.ifthen", "two.ifthen"):
        (tmp_path / name).write_text(T)
    typed(*start("one.ifthen"), "learn A")
    documents, key = start("two.ifthen")
    assert documents.open(key)["text"] == T


def test_a_file_that_changed_is_followed_unless_it_was_edited_here(start, tmp_path):
    (path := tmp_path / "m.ifthen").write_text(T)
    documents, key = start(path.name)
    typed(documents, key, "")
    path.write_text(T + "# theirs\n")
    typed(documents, key, "# mine\n")
    path.write_bytes(b"%PDF-1.4\0")
    assert documents.open(key)["text"] == T + "# theirs\n# mine\n"
    path.unlink()
    assert documents.open(key)["text"] == T + "# theirs\n# mine\n"


def test_the_draft_of_a_file_elsewhere_gives_its_text_and_no_more(start, tmp_path):
    (tmp_path / "far.ifthen").write_text(T)
    (tmp_path / "far.csv").write_text("a\n1\n")
    documents, far = start("far.ifthen")
    typed(documents, far, "# mine")
    documents, first = start()
    opened = documents.open(far)
    assert first != far and opened["text"] == T + "# mine" and not opened["savesInPlace"]
    with pytest.raises(MissingFile):
        documents.reach(far, {}).locate("far.csv")


@pytest.mark.parametrize("name", ["../out", "{root}/out.ifthen", "up/out", "link.ifthen", "a\0b", "n" * 5000])
def test_save_as_stays_in_the_folder(start, tmp_path, name):
    documents, _ = start()
    (tmp_path / "work/up").symlink_to(tmp_path)
    (tmp_path / "work/link.ifthen").symlink_to(tmp_path / "out.ifthen")
    with pytest.raises((InputError, OutputError)):
        documents.save(NEW, T, documents.reach(NEW, {}), None, name.format(root=tmp_path))
    assert not (tmp_path / "out.ifthen").exists()


def test_save_as_asks_before_it_replaces_a_file_and_keeps_that_file_s_draft(start, tmp_path):
    (path := tmp_path / "work/m.ifthen").write_text(T)
    documents, key = start(path)
    typed(documents, key, "# unsaved")
    with pytest.raises(WouldReplace):
        documents.save(NEW, "# new", documents.reach(NEW, {}), T, "m")
    assert (
        documents.save(NEW, "# new", documents.reach(NEW, {}), None, "m")["text"]
        == path.read_text()
        == "# new"
    )
    assert [draft.text for draft in documents.drafts.all()] == [T + "# unsaved"]


def test_a_model_is_not_saved_where_it_would_read_other_data(start, tmp_path):
    documents, _ = start()
    (theirs := tmp_path / "work/data.csv").write_text("a\n2\n")
    reach = documents.reach(NEW, {"data.csv": given(documents, tmp_path, "data.csv", "a\n1\n")["pin"]})
    with pytest.raises(InputError, match="a different file of that name"):
        documents.save(NEW, 'prior "data.csv"', reach, "", "m")
    assert list(theirs.parent.iterdir()) == [theirs] and theirs.read_text() == "a\n2\n"
    # The advice works.
    assert documents.save(NEW, 'prior "data.csv"', reach, "", "new/model")["copied"] == ["data.csv"]
    theirs.write_text("a\n1\n")
    assert documents.save(NEW, 'prior "data.csv"', reach, "", "m")["copied"] == []


def test_a_name_never_stands_for_another_file_than_was_given(start, tmp_path):
    documents, _ = start()
    pins = [given(documents, tmp_path, "data.csv", f"a\n{value}\n")["pin"] for value in (1, 2)]
    reach = documents.reach(NEW, {})
    assert [
        replace(reach, pinned={"data.csv": pin}).locate("in/data.csv").read_text()[2] for pin in pins
    ] == ["1", "2"]
    with pytest.raises(MissingFile, match="Several files"):
        reach.locate("data.csv")
    documents, _ = start()
    given(documents, tmp_path, "data.csv", "a\n3\n")
    with pytest.raises(MissingFile, match="was deleted"):
        documents.reach(NEW, {"data.csv": pins[0]}).locate("data.csv")


def test_a_damaged_store_says_so_and_saving_still_works(start, tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/drafts.sqlite").write_text("not a database" * 100)
    documents, first = start()
    with pytest.raises(OutputError, match="Drafts cannot be kept"):
        typed(documents, first, "# mine")
    assert documents.save(first, T, documents.reach(first, {}), "", "kept")["source"] == T
