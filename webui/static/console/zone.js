// The server writes every time in the zone that this cookie names.

const PREFERS_UTC = "tickwork.utc";
const { top: path, zoneCookie } = document.documentElement.dataset;

export function viewerZone() {
  const own = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return localStorage.getItem(PREFERS_UTC) ? "UTC" : own;
}

function tellServer() {
  document.cookie = `${zoneCookie}=${viewerZone()}; path=${path}; max-age=31536000; samesite=lax`;
}

tellServer();

document.getElementById("zone-switch")?.addEventListener("click", () => {
  localStorage.setItem(PREFERS_UTC, localStorage.getItem(PREFERS_UTC) ? "" : "yes");
  tellServer();
  location.reload();
});
