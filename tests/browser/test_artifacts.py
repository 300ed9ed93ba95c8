from pathlib import Path

from playwright.sync_api import expect

from tests.browser.steps import await_state, check_page

# It tries what a script of the console's own could do, and writes down what works.
PROBE = """
const tries = {
  cookie: () => document.cookie,
  storage: () => localStorage.length,
  parent: () => (parent === self ? null : parent).document.title,
  fetch: () => fetch("/tasks"),
  post: () => fetch("/logout", { method: "POST", mode: "no-cors", credentials: "include" }),
  popup: () => open("/tasks").closed,
};
(async () => {
  const worked = [];
  for (const [name, attempt] of Object.entries(tries)) {
    try { await attempt(); worked.push(name); } catch {}
  }
  document.getElementById("said").textContent = `origin ${origin}, worked: [${worked}]`;
  try { document.forms[0].submit(); } catch {}
  try { if (top !== self) top.location = "/tasks"; } catch {}
})();
"""
FILES = {
    "report.html": f"""<h1>Größe</h1><p id="said"></p><form method="post" action="/logout"></form>
        <script>{PROBE}</script>""",
    "chart.svg": f"""<svg xmlns="http://www.w3.org/2000/svg" width="320" height="40">
        <text id="said" y="20">a chart</text><script><![CDATA[{PROBE}]]></script></svg>""",
    "data/sums.csv": "customer,sum\n<script>alert(1)</script>,12\n",
    "notes.txt": "<img src=x onerror=alert(1)>\n",
}
HARMLESS = "origin null, worked: []"


def test_artifacts_are_previewed_and_cannot_act_in_the_console(page, installation, tolerated):
    tolerated += ["sandbox", "Content Security Policy"]
    writes = (f"cat > {name} <<'END'\n{text}\nEND\n" for name, text in FILES.items())
    command = f'cd "$TICKWORK_ARTIFACTS"; mkdir data\n{"".join(writes)}'
    run = installation.start_run("reporting", command=command)
    page.goto(f"/runs/{run}")
    await_state(page, "Succeeded")
    card = page.get_by_role("region", name="Artifacts")

    report = card.frame_locator("iframe")
    expect(report.get_by_role("heading")).to_have_text("Größe")
    expect(report.locator("#said")).to_have_text(HARMLESS)
    card.get_by_role("link", name="data/sums.csv", exact=True).click()
    expect(card.get_by_role("cell", name="<script>alert(1)</script>")).to_be_visible()
    check_page(page)
    card.get_by_role("link", name="notes.txt", exact=True).click()
    expect(card.locator("pre")).to_have_text(FILES["notes.txt"])
    card.get_by_role("link", name="chart.svg", exact=True).click()
    expect(card.get_by_role("img", name="chart.svg")).to_have_js_property("naturalWidth", 320)
    assert page.url.endswith(f"/runs/{run}?artifact=chart.svg")

    for name in ("report.html", "chart.svg"):
        page.goto(f"/runs/{run}/view/{name}")
        expect(page.locator("#said")).to_have_text(HARMLESS)
        assert page.url.endswith(name)

    page.goto("/tasks/reporting")  # Still signed in.
    with page.expect_download() as download:
        page.get_by_role("link", name="report.html").click()
    assert download.value.url.endswith("/tasks/reporting/artifacts/report.html")
    assert Path(download.value.path()).read_text() == FILES["report.html"] + "\n"
