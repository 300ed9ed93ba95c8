"""Every variable that Tickwork reads, by subject. docs/reference/settings.md is made from this.

A row is a name without `TICKWORK_`, its meaning and its default.
"""

VARIABLES = {
    "Storage": [
        ("HOME", "This machine's data folder.", "`~/.local/share/tickwork`"),
        ("DATABASE_URL", "`mysql://user:password@host:3306/name`", "SQLite in the data folder"),
        ("REPLICA_URL", "A replica to read history, searches and statistics from.", ""),
        ("REDIS_URL", "`redis://host:6379/0`", ""),
        (
            "STORAGE_URL",
            "`s3://bucket/prefix`, for scripts, bundles and artifacts.",
            "the database",
        ),
        ("SHARD", "This installation's number, 0 to 99.", "the database's: 0 at first"),
        ("SECRET_KEY", "Signs sessions and encrypts secrets.", "generated; required with MySQL"),
        ("SECRET_KEY_FALLBACKS", "Old keys that are still accepted, separated by commas.", ""),
    ],
    "Web": [
        ("PUBLIC_URL", "The console's address: `https://cron.example.com`.", "the bound address"),
        ("TRUSTED_PROXIES", "The proxies' addresses or ranges, separated by commas.", ""),
        ("AGENT_LEASE", "Seconds that an agent's tasks may go on after its last heartbeat.", "30"),
    ],
    "Client commands": [
        ("URL", "The server's address.", "that of the local `up`"),
        ("TOKEN", "An API token.", "that of the local `up`"),
        ("PROJECT", "The project to work in.", "the token's, else `default`"),
    ],
    "Nodes": [
        ("HEARTBEAT", "Seconds between a node's heartbeats.", "2"),
        ("LEASE", "Seconds that a node's tasks may go on after its last heartbeat.", "15"),
        (
            "MAX_SILENCE",
            "Seconds for which heartbeats to Redis alone can extend the lease.",
            "300, or the lease if that is longer",
        ),
        ("JOIN_TOKEN", "An agent's join token, in place of `--join-token`.", ""),
        ("JOURNAL_DAYS", "Days for which a node keeps the files of its journal.", "14"),
        ("JOURNAL_MIB", "The journal's size, past which its oldest files go.", "1024"),
        ("CACHE_MIB", "The size of a node's cache of bundles and environments.", "10240"),
        (
            "CACHE_DIR",
            "Where a node keeps that cache under root. Every user must be able to enter it.",
            "`/var/cache/tickwork`",
        ),
        (
            "BUILD_SECONDS",
            "The longest that building an environment, `setup` or pulling an image may take.",
            "1800",
        ),
        (
            "DRAIN_SECONDS",
            "How long a node that is told to exit waits for its runs, before it stops them.",
            "no limit; 300 under the shipped units and Compose",
        ),
        ("RUNNER_CGROUP", "A sibling of the trigger's cgroup, to which a new runner moves.", ""),
    ],
    "Alerts": [
        (
            "SMTP_URL",
            "`smtp://user:password@host:587` uses STARTTLS if offered, and sends a password to "
            "another machine only with it. `smtps://` is TLS from the start.",
            "",
        ),
        ("MAIL_FROM", "The sender of mail.", "`tickwork@` and the host's name"),
        ("ALERT_NETWORKS", "Private ranges that channels may reach, separated by commas.", ""),
        (
            "ALERT_DOMAINS",
            "Domains that [an outgoing proxy](../operate/proxies.md#alerts-through-a-proxy) may "
            "look up for channels, separated by commas.",
            "",
        ),
        ("LATE_AFTER", "Seconds after which a run that has not started is `late`.", "300"),
        ("PING_URL", "An outside watcher to ping while all is well.", ""),
        ("PING_EVERY", "Seconds between pings.", "60"),
    ],
    "Monitoring": [
        (
            "METRICS_TOKEN",
            "Opens `/metrics` and nothing else; 24 characters or more. To rotate it, give two "
            "with a comma between.",
            "",
        ),
        ("LOG_FORMAT", "`text`, or `json` for one object a line.", "`text`"),
        ("LOG_LEVEL", "`debug`, `info`, `warning` or `error`.", "`info`"),
    ],
    "Single sign-on": [
        ("OIDC_ISSUER", "The provider's `https` address, without `/.well-known/`.", ""),
        ("OIDC_CLIENT_ID", "From the provider.", ""),
        ("OIDC_CLIENT_SECRET", "From the provider.", ""),
        ("OIDC_ROLES", "`GROUP=PROJECT:ROLE` or `GROUP=superuser`, separated by commas.", ""),
        ("OIDC_GROUPS_CLAIM", "The claim with the groups; dots lead into one.", "`groups`"),
        ("OIDC_SCOPES", "What to ask for besides `openid`.", "`profile email`"),
        ("OIDC_LABEL", "The button's text.", "`Use single sign-on`"),
        ("OIDC_MAX_SESSION", "Seconds until such a session ends; up to a week.", "28800"),
    ],
}
