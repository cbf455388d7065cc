import { toJsxRuntime } from "hast-util-to-jsx-runtime";
import { memo, type ReactNode } from "react";
import * as runtime from "react/jsx-runtime";
import { grammarFor, refractor } from "./grammars";

export default memo(function Highlighted({ text, language }: { text: string; language: string }) {
  const grammar = grammarFor(language, text);
  return grammar ? (toJsxRuntime(refractor.highlight(text, grammar), runtime) as ReactNode) : text;
});
