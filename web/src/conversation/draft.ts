import { api, bytes, data, Refusal, RetryKeys } from "../api/client";
import { saved, Store, useStore } from "../store";
import { dataUrl } from "../ui/files";

/** The model is shown these. Other files go into the workspace, where it can read them. */
const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const FOLDER = "attachments";

/** A message that is being written. Its text outlasts a reload. */
export interface Draft {
  text: string;
  files: File[];
  isEmpty: boolean;
  setText: (text: string) => void;
  setFiles: (files: File[]) => void;
  /** Sending it again after a failure records nothing twice. */
  send: (conversation: string) => Promise<void>;
  clear: () => void;
}

interface Kept {
  store: Store<string>;
  attached: Store<File[]>;
  keys: RetryKeys;
}

/** By name, so that one outlasts a look at another conversation, also while it is on its way. */
const drafts = new Map<string, Kept>();
const uploaded = new WeakMap<File, { id: string; path: string }>();

function keptAs(name: string): Kept {
  const kept = drafts.get(name) ?? {
    store: saved(`draft.${name}`, "sessionStorage"),
    attached: new Store<File[]>([]),
    keys: new RetryKeys(),
  };
  drafts.set(name, kept);
  return kept;
}

export function useDraft(name: string): Draft {
  const { store, attached, keys } = keptAs(name);
  const [text, files] = [useStore(store), useStore(attached)];
  const setFiles = (files: File[]): void => attached.set(files);

  const clear = (): void => {
    // More may have been typed or attached while it was on its way.
    if (store.get().startsWith(text)) store.set(store.get().slice(text.length));
    setFiles(attached.get().filter((file) => !files.includes(file)));
    keys.forget();
  };
  const send = async (id: string): Promise<void> => {
    const [images, paths]: [string[], string[]] = [[], []];
    for (const file of files) {
      if (isImage(file)) {
        images.push((await dataUrl(file, file.type)).replace(/^.*?,/, ""));
      } else {
        const earlier = uploaded.get(file);
        const path = earlier?.id === id ? earlier.path : await upload(id, file);
        uploaded.set(file, { id, path });
        paths.push(`Attached file: ${path}`);
      }
    }
    const body = { text: [text, paths.join("\n")].filter(Boolean).join("\n\n"), images };
    await api.POST("/conversations/{id}/messages", { body, params: { path: { id }, header: keys.for(body) } });
    clear();
  };
  return {
    text,
    files,
    isEmpty: !text.trim() && files.length === 0,
    setText: (text) => store.set(text),
    setFiles,
    send,
    clear,
  };
}

export function isImage(file: File): boolean {
  return IMAGE_TYPES.includes(file.type);
}

/** Returns its path, which is never that of a file that is there. */
async function upload(id: string, file: File): Promise<string> {
  const listing = data(api.GET("/conversations/{id}/directory", { params: { path: { id }, query: { path: FOLDER } } }));
  const { entries } = await listing.catch((error: unknown) => {
    if (error instanceof Refusal && error.code === "not_found") return { entries: [] };
    throw error;
  });
  const taken = new Set(entries.map((entry) => entry.name));
  let name = file.name;
  for (let number = 2; taken.has(name); number++) name = `${number}-${file.name}`;
  await bytes(id, "file", { path: `${FOLDER}/${name}` }, { method: "PUT", body: file });
  return `${FOLDER}/${name}`;
}
