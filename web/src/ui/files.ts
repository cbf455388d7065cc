/** Hands bytes to the browser as a download, which it never shows as a page of this origin. */
export function download(bytes: BlobPart, name: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Unlike a `blob:` address, this has no origin, so an image that is opened by itself can reach nothing. */
export function dataUrl(bytes: BlobPart, type: string): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(reader.error ?? new Error());
    reader.readAsDataURL(new Blob([bytes], { type }));
  });
}
