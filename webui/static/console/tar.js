// A tar of files that the browser reads only while it sends them.

const BLOCK = 512;
const encode = (text) => new TextEncoder().encode(text);
const padding = (size) => new Uint8Array((BLOCK - (size % BLOCK)) % BLOCK);

function header(type, size) {
  const block = new Uint8Array(BLOCK);
  const put = (offset, text) => block.set(encode(text), offset);
  put(0, "."); // Any other name comes in a pax header, which takes any length and any letter.
  put(100, "0000644");
  put(124, size.toString(8).padStart(11, "0"));
  put(148, " ".repeat(8));
  put(156, type);
  put(257, "ustar\x0000");
  put(148, `${block.reduce((sum, byte) => sum + byte, 0).toString(8).padStart(6, "0")}\0`);
  return block;
}

function paxPath(path) {
  const rest = ` path=${path}\n`;
  const length = encode(rest).length;
  // The record begins with its own length.
  const record = encode(length + String(length + String(length).length).length + rest);
  return [header("x", record.length), record, padding(record.length)];
}

// Each member is { path, file }, or { path } for an empty folder.
export function tarOf(members) {
  const parts = members.flatMap(({ path, file }) => [
    ...paxPath(`./${path}`),
    ...(file ? [header("0", file.size), file, padding(file.size)] : [header("5", 0)]),
  ]);
  // The first header says that the top is the bundle's own folder, so that no other is dropped.
  return [header("5", 0), ...parts, new Uint8Array(2 * BLOCK)];
}
