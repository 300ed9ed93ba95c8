// The server writes every time in the zone that this cookie names.

const PREFERS_UTC = "tickwork.utc";

export function viewerZone() {
  const own = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return localStorage.getItem(PREFERS_UTC) ? "UTC" : own;
}

function tellServer() {
  document.cookie = `tickwork_zone=${viewerZone()}; path=/; max-age=31536000; samesite=lax`;
}

tellServer();

document.getElementById("zone-switch")?.addEventListener("click", () => {
  localStorage.setItem(PREFERS_UTC, localStorage.getItem(PREFERS_UTC) ? "" : "yes");
  tellServer();
  location.reload();
});
