// Edits that are not saved yet. They outlast a look at another file or conversation, and hold up leaving the page.
import { Store } from "../store";

export interface Edit {
  id: string;
  path: string;
  /** What the file held when the edit began. */
  base: string;
  text: string;
}

export const edits = new Store<Edit[]>([]);

export function editsIn(id: string): string[] {
  return edits
    .get()
    .filter((edit) => edit.id === id)
    .map((edit) => edit.path);
}

export function setEdit(id: string, path: string, change?: Pick<Edit, "base" | "text">): void {
  const others = edits.get().filter((edit) => edit.id !== id || edit.path !== path);
  edits.set(change && change.text !== change.base ? [...others, { id, path, ...change }] : others);
}

addEventListener("beforeunload", (event) => {
  if (edits.get().length > 0) event.preventDefault();
});
