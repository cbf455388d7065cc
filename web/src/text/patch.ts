// Splits the server's patches by file. The hunks themselves are left to the library that draws them.

export interface FilePatch {
  path: string;
  kind: "added" | "deleted" | "changed";
  isBinary: boolean;
  /** From the first `@@` on. Empty if no line changed. */
  hunks: string;
  added: number;
  removed: number;
  /** What is left out of a long edit, in words. */
  cut?: string;
}

const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" };

export function splitPatch(patch: string): FilePatch[] {
  // Only a line feed ends a line here, unlike for the flag `m`.
  return `\n${patch}`
    .split("\ndiff --git ")
    .slice(1)
    .map((part) => filePatch(pathIn(part.slice(0, part.indexOf("\n"))), part));
}

export function filePatch(path: string, diff: string): FilePatch {
  const all = diff.replace(/\n$/, "").split("\n");
  const start = all.findIndex((line) => line.startsWith("@@ "));
  const [head, lines] = start < 0 ? [all, []] : [all.slice(0, start), all.slice(start)];
  const says = (...starts: string[]): boolean => head.some((line) => starts.some((it) => line.startsWith(it)));
  const cut = lines.at(-1)?.startsWith("[") ? lines.pop() : undefined;
  return {
    path,
    kind: says("new file", "--- /dev/null") ? "added" : says("deleted file", "+++ /dev/null") ? "deleted" : "changed",
    isBinary: says("GIT binary patch"),
    hunks: lines.join("\n"),
    added: lines.filter((line) => line.startsWith("+")).length,
    removed: lines.filter((line) => line.startsWith("-")).length,
    cut,
  };
}

/** The line names the same path twice, so it can be halved whatever is in that. */
function pathIn(names: string): string {
  const name = names.slice(0, (names.length - 1) / 2);
  if (!name.startsWith('"')) return name.slice(2);
  const bytes = [...name.slice(3, -1).matchAll(/\\([0-7]{3})|\\(.)|./gsu)].flatMap(([whole, octal, escaped]) =>
    octal ? [parseInt(octal, 8)] : [...new TextEncoder().encode(escaped ? (ESCAPES[escaped] ?? escaped) : whole)],
  );
  return new TextDecoder().decode(Uint8Array.from(bytes));
}
