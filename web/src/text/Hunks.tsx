import { memo } from "react";
import { Decoration, Diff, Hunk, markEdits, parseDiff, tokenize, type TokenizeOptions } from "react-diff-view";
import "react-diff-view/style/index.css";
import { grammarFor, refractor } from "./grammars";

/** The library expects an older refractor, which gave the nodes without their root. */
const highlighter = { highlight: (text: string, grammar: string) => refractor.highlight(text, grammar).children };
/** It builds a line for every number up to the last hunk's. */
const FURTHEST_LINE = 50_000;
const LONGEST_MARKED = 60_000;

export default memo(function Hunks({ path, text, isSplit }: { path: string; text: string; isSplit: boolean }) {
  const hunks =
    parseDiff(`diff --git a/f b/f\nindex 1..2 100644\n--- a/f\n+++ b/f\n${text}\n`, {
      nearbySequences: isSplit ? "zip" : undefined,
    })[0]?.hunks ?? [];
  const language = grammarFor(path, text);
  const options = {
    highlight: Boolean(language),
    refractor: highlighter,
    language,
    enhancers: [markEdits(hunks, { type: "block" })],
  };
  const isPlain = text.length > LONGEST_MARKED || hunks.some((hunk) => hunk.newStart > FURTHEST_LINE);
  const tokens = isPlain ? undefined : tokenize(hunks, options as unknown as TokenizeOptions);
  return (
    <Diff viewType={isSplit ? "split" : "unified"} diffType="modify" hunks={hunks} tokens={tokens} optimizeSelection>
      {() =>
        hunks.flatMap((hunk, index) => [
          ...(index > 0 ? [<Decoration key={`gap${index}`}>⋯</Decoration>] : []),
          <Hunk key={index} hunk={hunk} />,
        ])
      }
    </Diff>
  );
});
