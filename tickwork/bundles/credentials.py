"""Which files of a bundle may hold credentials, by their names."""

import fnmatch
import re

_FILES = """
    .env .env[._-]* *.env .envrc .netrc .pgpass .my.cnf .mylogin.cnf .npmrc .pypirc pip.conf
    .git-credentials .htpasswd .s3cfg .boto rclone.conf kubeconfig .vault-token
    id_rsa id_dsa id_ecdsa id_ed25519 *.pem *.key *.ppk *.p12 *.pfx *.jks *.keystore *.keytab
    *.tfvars *.tfstate credentials credentials.* *[._-]credentials.json secrets secrets.*
    client_secret*.json service[_-]account*.json
"""
_FOLDERS = frozenset(
    {".aws", ".azure", ".docker", ".gnupg", ".kube", ".secrets", ".ssh", "secrets"}
)
_FILE = re.compile("|".join(map(fnmatch.translate, _FILES.split())))
_EXAMPLES = (".example", ".sample", ".template", ".dist")


def may_be_in(path: str) -> bool:
    *folders, name = path.lower().split("/")
    if name.endswith(_EXAMPLES):
        return False
    return bool(_FILE.match(name) or _FOLDERS.intersection(folders))
