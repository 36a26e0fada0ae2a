// What was dropped or chosen, as { name, file }. The name holds the folders; a file that cannot be read is null.

const called = (object, method) => new Promise((resolve, reject) => object[method](resolve, reject));

async function* children(folder) {
  const reader = folder.createReader();
  // A reader gives about a hundred at a time.
  for (let some; (some = await called(reader, "readEntries")).length; ) yield* some;
}

async function gather(entry, found) {
  const name = entry.fullPath.slice(1);
  try {
    if (entry.isFile) found.push({ name, file: await called(entry, "file") });
    else for await (const child of children(entry)) await gather(child, found);
  } catch {
    found.push({ name, file: null });
  }
}

export async function dropped(transfer) {
  // The items are gone once the event has been handled, so all are taken before the first wait.
  const items = [...transfer.items].filter(({ kind }) => kind === "file");
  const taken = items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const found = [];
  for (const [entry, file] of taken) {
    if (entry?.isDirectory) await gather(entry, found);
    else found.push({ name: file.name, file });
  }
  return found;
}

export const chosen = (input) => [...input.files].map((file) => ({ name: file.webkitRelativePath || file.name, file }));
