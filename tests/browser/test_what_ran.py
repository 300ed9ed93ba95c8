from playwright.sync_api import expect

from tests.browser.steps import await_state, await_whole_log, check_page, follow, press

P = "/projects/default"


def test_a_failed_run_shows_what_ran_and_what_changed(page, installation):
    def start(script, key, **task):
        installation.api("PUT", f"{P}/scripts/export.sh", content=script)
        installation.api("PUT", f"{P}/secrets/EXPORT_KEY", json={"value": key})
        fields = {"script": "export.sh", "secrets": ["EXPORT_KEY"], "args": ["--to", "a b"]}
        run = installation.start_run("export", **fields, **task)
        page.goto(f"/runs/{run}")
        return run

    start("set -e\nid -un\n", "first-value", params={"day": "mon"})
    await_state(page, "Succeeded")
    await_whole_log(page)
    user = page.locator("#log .line").first.text_content()
    folder = "/no/such/${EXPORT_KEY}/${TICKWORK_PARAM_DAY}"
    run = start("set -e\nexit 3\n", "second-value", params={"day": "tue"}, workdir=folder)
    await_state(page, "Failed")

    changes = page.get_by_role("region", name="What changed")
    expect(changes).to_contain_text("Secret EXPORT_KEY was set again")
    expect(changes.get_by_role("cell", name="exit 3")).to_be_visible()
    ran = page.get_by_role("region", name="What it tried to run")
    expect(ran).to_contain_text(f"User{user}")
    expect(ran).to_contain_text("Folder/no/such/***/tue")
    check_page(page)

    shown = installation.command("runs", "show", str(run)).stdout
    lines = [" ".join(line.split()) for line in shown.splitlines()]
    assert {"Script: export.sh, version 2", f"User: {user}", "-id -un", "+exit 3"} <= set(lines)
    assert {"Arguments: --to 'a b'", "Secrets: EXPORT_KEY", "was mon, now tue"} <= set(lines)
    assert "second-value" not in shown + page.content()

    follow(page, "Version 2 of export")
    page.get_by_label("Compare with version").fill("2")
    press(page, "Compare")
    expect(page.get_by_text("No line differs.")).to_be_visible()
    check_page(page)
