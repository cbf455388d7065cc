import { memo, type ReactNode } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { t } from "../i18n";
import { Boundary } from "../ui/states";
import { Code } from "./Code";
import "./text.css";

function OutsideLink({ href, children }: { href?: string; children?: ReactNode }): ReactNode {
  // Any other would lead into the app itself.
  if (!href || !/^(https?:\/\/|mailto:)/i.test(href)) return <span title={href}>{children}</span>;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

const COMPONENTS: Components = {
  a: OutsideLink,
  // Loading one would tell its server whatever the model put in the address.
  img: ({ src, alt }) => <OutsideLink href={src}>{t.chat.remoteImage(alt ?? "")}</OutsideLink>,
  input: ({ checked }) => (checked ? "☑" : "☐"),
  table: ({ children }) => (
    <div className="scrolls" tabIndex={0}>
      <table>{children}</table>
    </div>
  ),
  pre: ({ node }) => {
    const code = node?.children[0];
    if (code?.type !== "element") return null;
    const text = code.children.map((child) => (child.type === "text" ? child.value : "")).join("");
    return (
      <Code
        text={text.replace(/\n$/, "")}
        language={/language-([^\s,]+)/.exec(String(code.properties.className))?.[1]}
      />
    );
  },
};
const PLUGINS = [remarkGfm];

/** HTML in it is shown as the text that it is, and so is all of it if it is nested too deeply to parse. */
export const Markdown = memo(function Markdown({ text }: { text: string }) {
  return (
    <div className="markdown">
      <Boundary fallback={<Code text={text} />}>
        <ReactMarkdown components={COMPONENTS} remarkPlugins={PLUGINS}>
          {text}
        </ReactMarkdown>
      </Boundary>
    </div>
  );
});
