// A proxy of several shards sends an address that names no project to the shard in a cookie.
// That cookie is shared by all tabs, and changes as soon as one of them sets out for another shard.

const { shard } = document.getElementById("poller").dataset;
const isBehindProxy = /\btickwork_shard=/.test(document.cookie);

// A socket follows no redirect, so it must not be left to a proxy that has yet to learn of a move.
export function atOwnShard(path) {
  return isBehindProxy ? `${path}${path.includes("?") ? "&" : "?"}shard=${shard}` : path;
}

// For the links and forms of the tab that is in use.
function claimCookie() {
  if (!isBehindProxy || document.hidden) return;
  document.cookie = `tickwork_shard=${shard}; path=${document.documentElement.dataset.top}; secure; samesite=lax`;
}

document.addEventListener("htmx:configRequest", ({ detail }) => {
  detail.path = atOwnShard(detail.path);
});
document.addEventListener("visibilitychange", claimCookie);
addEventListener("focus", claimCookie);
