import type { ComponentType, ReactNode } from "react";
import { Link } from "wouter";
import { TopBar } from "../shell/TopBar";
import { keepInView } from "./keepInView";
import { useTitle } from "./useTitle";

export interface Section {
  name: string;
  words: { title: string; about: string };
  Body: ComponentType;
}

interface Props {
  title: string;
  path: string;
  sections: Section[];
  /** The default is the first. */
  chosen?: string;
}

/** A page with a tab for each of its parts. */
export function Sections({ title, path, sections, chosen }: Props): ReactNode {
  const shown = sections.find(({ name }) => name === chosen) ?? sections[0];
  useTitle(title);
  return (
    <>
      <TopBar>
        <h1>{title}</h1>
      </TopBar>
      <nav className="tabs" aria-label={title}>
        {sections.map((section) => (
          <Link
            key={section.name}
            href={`${path}/${section.name}`}
            aria-current={section === shown && "page"}
            ref={section === shown ? keepInView : undefined}
          >
            {section.words.title}
          </Link>
        ))}
      </nav>
      {shown && (
        <div className="page" tabIndex={0}>
          <div className="settings stack">
            <div>
              <h2>{shown.words.title}</h2>
              <p className="muted">{shown.words.about}</p>
            </div>
            <shown.Body />
          </div>
        </div>
      )}
    </>
  );
}
