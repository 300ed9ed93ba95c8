import pytest
from playwright.sync_api import expect

from tests.browser.steps import answer, check_page, follow, press
from tests.support.bundles import zip_of
from tests.tickwork.bundles.test_folders import IGNORE_FILES, PATHS, fill, kept_by_git, repository

KEPT = """async ([text, paths]) => {
    const address = new URL("ignore_files.js", document.querySelector("[src*='/bundles.']").src);
    const { rulesIn, isIgnored } = await import(address);
    const rules = rulesIn(await new Blob([text]).text(), "");
    const isOut = (parts) => parts.some((_, last) =>
        isIgnored(rules, parts.slice(0, last + 1).join("/"), last + 1 < parts.length));
    return paths.filter((path) => !isOut(path.split("/")));
}"""


def drop(page, path):
    """As from a file manager, which a script's own event cannot imitate for a folder."""
    page.wait_for_load_state()
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 200, "data": data})


def listed(page):
    return page.locator(".files .path")


@pytest.fixture
def etl(tmp_path):
    long = "lib/" + "größe" * 25 + ".py"
    files = {"run.sh": "echo one\r\n", long: "", ".gitignore": ".env\n", "lib/.env": "secret"}
    fill(tmp_path / "etl", files | {".git/config": ""})
    (tmp_path / "etl/out").mkdir()
    return tmp_path / "etl"


def test_a_folder_and_an_archive_are_dropped_and_compared(page, etl, tmp_path):
    page.goto("/bundles")
    drop(page, etl)
    expect(page.get_by_text("etl has 3 files to upload.")).to_be_visible()
    press(page, "Upload")
    page.wait_for_url("/bundles/etl")
    names = [".gitignore", "lib/" + "größe" * 25 + ".py", "out/", "run.sh Executable"]
    expect(listed(page)).to_have_text(names)
    check_page(page)

    (tmp_path / "bad.zip").write_bytes(zip_of({"../a": ""}))
    drop(page, tmp_path / "bad.zip")
    press(page, "Upload new version")
    expect(page.get_by_text("The path '../a' leaves the bundle.")).to_be_visible()
    (tmp_path / "new.zip").write_bytes(zip_of({"etl/run.sh": "echo two\n"}))
    drop(page, tmp_path / "new.zip")
    press(page, "Upload new version")
    expect(listed(page)).to_have_text(["run.sh Executable"])

    follow(page, "Version 2")
    expect(page.locator(".diff .added")).to_contain_text("echo two")
    check_page(page)
    page.goto("/bundles/etl/versions/1")
    assert "No task uses this bundle" in answer(page, "Restore this version")
    expect(listed(page)).to_have_text(names)

    fill(tmp_path / "chosen", {"src/a.py": "print(1)"})
    page.goto("/bundles")
    with page.expect_file_chooser() as chooser:
        press(page, "choose a folder")
    chooser.value.set_files(tmp_path / "chosen")
    expect(page.get_by_text("chosen has 1 file to upload.")).to_be_visible()
    press(page, "Upload")
    follow(page, "src/a.py")
    expect(page.locator(".source")).to_contain_text("print(1)")


def test_the_browser_leaves_out_what_git_does(page, tmp_path):
    page.goto("/bundles")
    for number, (_, text, _) in enumerate(IGNORE_FILES):
        folder = repository(tmp_path / str(number), "", text, "")

        kept = page.evaluate(KEPT, [text, PATHS])

        assert sorted(kept) == [path for path in kept_by_git(folder) if path in PATHS], text
