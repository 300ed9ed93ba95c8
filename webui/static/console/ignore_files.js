// The patterns of .gitignore, so that a dropped folder's secrets and packages stay on its machine.

const TOKENS = /(?<=^|\/)\*\*\/|(?<=\/)\*\*$|\*+|\?|\[[!^]?\]?[^\]]*\]|\\?./gu;
const WILDCARDS = { "**/": "(?:.*/)?", "?": "[^/]" };

function translate(token, offset, pattern) {
  if (token in WILDCARDS) return WILDCARDS[token];
  if (token === "**" && pattern[offset - 1] === "/" && offset + 2 === pattern.length) return ".+";
  if (token[0] === "*") return "[^/]*";
  if (token[0] === "[" && token.length > 1) return token.replace(/^\[!/, "[^");
  return token.replace(/^\\(?=.)/, "").replace(/[$()*+.?[\\\]^{|}]/, "\\$&");
}

function ruleOf(line, folder) {
  const [, not, pattern, slash] = line.replace(/(?<!\\) +$/, "").match(/^(!?)(.*?)(\/?)$/s);
  const start = pattern.includes("/") ? "^" : "(?:^|/)";
  try {
    const regex = new RegExp(`${start}${pattern.replace(/^\//, "").replace(TOKENS, translate)}$`);
    return [{ regex, folder, ignores: !not, isForFolders: Boolean(slash) }];
  } catch {
    return []; // Git passes over a pattern that it cannot read.
  }
}

// The strongest first. `folder` is the path of the file's folder, with its slash.
export function rulesIn(text, folder) {
  const lines = text.normalize().split(/\r?\n/).filter((line) => line.trim() && line[0] !== "#");
  return lines.reverse().flatMap((line) => ruleOf(line, folder));
}

export function isIgnored(rules, path, isFolder) {
  const matches = ({ regex, folder, isForFolders }) =>
    (isFolder || !isForFolders) && regex.test(path.slice(folder.length).normalize());
  return rules.find(matches)?.ignores ?? false;
}
