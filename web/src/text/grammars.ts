import { refractor } from "refractor";
import docker from "refractor/docker";
import jsx from "refractor/jsx";
import toml from "refractor/toml";
import tsx from "refractor/tsx";

[docker, jsx, toml, tsx].forEach((grammar) => refractor.register(grammar));
refractor.alias({
  rust: "rs",
  c: "h",
  cpp: ["cc", "hpp"],
  javascript: ["mjs", "cjs"],
  markup: ["vue", "htm"],
  perl: "pl",
});

/** More would hold the page up. */
const LONGEST = 60_000;

/** The grammar for a language's or a file's name, if there is one and the text is short enough. */
export function grammarFor(name: string, text: string): string | undefined {
  const grammar = name.toLowerCase().split(/[./]/).pop() ?? "";
  return text.length <= LONGEST && refractor.listLanguages().includes(grammar) ? grammar : undefined;
}

export { refractor };
