import { lazy, type ReactNode } from "react";
import { Boundary } from "../ui/states";
import "./text.css";

const Highlighted = lazy(() => import("./Highlighted"));

export function Code({ text, language }: { text: string; language?: string }): ReactNode {
  return (
    <pre className="code" tabIndex={0}>
      {language ? (
        <Boundary fallback={text}>
          <Highlighted text={text} language={language} />
        </Boundary>
      ) : (
        text
      )}
    </pre>
  );
}
