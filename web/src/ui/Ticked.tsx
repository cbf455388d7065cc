import type { ReactNode } from "react";

/** A message of the server's, which puts names and commands between backticks. */
export function Ticked({ text }: { text: string }): ReactNode {
  const parts = text.split("`");
  return parts.length % 2 === 0
    ? text
    : parts.map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part));
}
