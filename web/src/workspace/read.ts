import { bytes } from "../api/client";
import { dataUrl } from "../ui/files";

const LARGEST = 4 << 20;
const IMAGES: Record<string, string | undefined> = { png: "png", jpg: "jpeg", jpeg: "jpeg", gif: "gif", webp: "webp" };

export type Reading = { type: "text"; text: string } | { type: "image"; source: string } | { type: "binary" | "large" };

/** It counts as text only if writing that back would give the same bytes. */
export async function read(id: string, path: string, step?: number, signal?: AbortSignal): Promise<Reading> {
  const reader = (await bytes(id, "file", { path, step }, { signal })).body?.getReader();
  const pieces: BlobPart[] = [];
  for (let size = 0, piece; (piece = (await reader?.read())?.value); pieces.push(piece)) {
    size += piece.length;
    if (size > LARGEST) {
      await reader?.cancel();
      return { type: "large" };
    }
  }
  const [whole, image] = [new Blob(pieces), IMAGES[/\.(png|jpe?g|gif|webp)$/.exec(path.toLowerCase())?.[1] ?? ""]];
  if (image) return { type: "image", source: await dataUrl(whole, `image/${image}`) };
  try {
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(await whole.arrayBuffer());
    return text.includes("\0") ? { type: "binary" } : { type: "text", text };
  } catch {
    return { type: "binary" };
  }
}
