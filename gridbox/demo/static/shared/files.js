// Files reach a tab in three ways: its picker, a drop, and a paste.

export function receiveFiles(panel, picker, receive) {
  picker.onchange = () => {
    const files = [...picker.files];
    picker.value = ""; // so that the same file can be chosen again
    if (files.length) receive(files);
  };
  panel.ondragover = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    panel.classList.add("dropping");
  };
  panel.ondragleave = () => panel.classList.remove("dropping");
  panel.ondrop = async (event) => {
    panel.classList.remove("dropping");
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const files = (await Promise.all(items.map(filesOfItem))).flat();
    if (files.length) receive(files);
  };
  addEventListener("paste", (event) => {
    if (panel.hidden || !event.clipboardData.files.length) return;
    event.preventDefault();
    receive([...event.clipboardData.files]);
  });
}

/** Refuse here what the server would: a browser reports a refused upload as a lost connection. */
export function checkSize(file, megabytes) {
  if (file.size > megabytes * 1e6) {
    throw new Error(`${file.name} is over this page's limit of ${megabytes.toLocaleString("en")} MB.`);
  }
}

function filesOfItem(item) {
  const entry = item.webkitGetAsEntry();
  return entry?.isDirectory ? filesUnder(entry) : [item.getAsFile()];
}

async function filesUnder(entry) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const [reader, files] = [entry.createReader(), []];
  for (;;) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return files;
    for (const inner of batch) files.push(...(await filesUnder(inner)));
  }
}
