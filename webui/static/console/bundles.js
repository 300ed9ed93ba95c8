// Takes a folder that is dropped or chosen, and puts it in the file field as a tar.

import { isIgnored, rulesIn } from "./ignore_files.js";
import { tarOf } from "./tar.js";

const field = () => document.querySelector("[data-left-out]");

// An item is { name, file() } or { name, children() }, so that an ignored folder is never read.
function itemOf(entry) {
  if (entry.isFile) return { name: entry.name, file: () => new Promise(entry.file.bind(entry)) };
  async function children() {
    const [reader, found] = [entry.createReader(), []];
    for (let more; (more = await new Promise(reader.readEntries.bind(reader))).length; ) found.push(...more);
    return found.map(itemOf);
  }
  return { name: entry.name, children };
}

// A chosen folder comes as a flat list of files.
function itemsOf(files, depth = 0) {
  const byName = Map.groupBy(files, (file) => file.webkitRelativePath.split("/")[depth]);
  return [...byName].map(([name, below]) =>
    below[0].webkitRelativePath.split("/").length === depth + 1
      ? { name, file: () => below[0] }
      : { name, children: () => itemsOf(below, depth + 1) },
  );
}

async function* walk(folder, path, outerRules, leftOut) {
  const children = (await folder.children()).filter(({ name }) => !leftOut.includes(name));
  if (path && !children.length) yield { path };
  const rules = await Promise.all(
    [".tickworkignore", ".gitignore"].map(async (name, index) => {
      const file = await children.find((child) => child.name === name)?.file?.();
      return [...rulesIn((await file?.text()) ?? "", path), ...outerRules[index]];
    }),
  );
  const strongestFirst = rules.flat();
  for (const child of children) {
    if (isIgnored(strongestFirst, path + child.name, Boolean(child.children))) continue;
    if (child.children) yield* walk(child, `${path}${child.name}/`, rules, leftOut);
    else yield { path: path + child.name, file: await child.file() };
  }
}

function tell(text, kind = "help") {
  const line = Object.assign(document.createElement("p"), { className: kind, textContent: text });
  document.getElementById("about-file").replaceChildren(line);
  field().closest(".field").classList.toggle("invalid", kind === "problem");
}

async function take(folder) {
  field().value = "";
  tell(`Reading ${folder.name}…`);
  const members = [];
  try {
    for await (const member of walk(folder, "", [[], []], field().dataset.leftOut.split(" "))) members.push(member);
  } catch (error) {
    return tell(`${folder.name} cannot be read: ${error.message}`, "problem");
  }
  const count = members.filter(({ file }) => file).length;
  tell(`${folder.name} has ${count.toLocaleString("en")} file${count === 1 ? "" : "s"} to upload.`);
  const chosen = new DataTransfer();
  chosen.items.add(new File(tarOf(members), `${folder.name}.tar`));
  field().files = chosen.files;
  field().focus();
  for (const type of ["input", "change"]) field().dispatchEvent(new Event(type, { bubbles: true }));
}

// Before forms.js, which takes only files.
function dropFolder(event) {
  const { items } = event.dataTransfer;
  const entry = field() && items.length === 1 && items[0].webkitGetAsEntry();
  if (!entry?.isDirectory) return;
  event.preventDefault();
  event.stopPropagation();
  document.body.classList.remove("dragging");
  take(itemOf(entry));
}

document.addEventListener("drop", dropFolder, { capture: true });
document.addEventListener("click", ({ target }) => {
  if (target.id === "choose-folder") document.getElementById("folder").click();
});
document.addEventListener("change", ({ target }) => {
  if (target.id !== "folder" || !target.files.length) return;
  take(itemsOf([...target.files])[0]);
  target.value = "";
});
