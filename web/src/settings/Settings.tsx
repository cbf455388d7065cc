import type { ReactNode } from "react";
import { Link } from "wouter";
import { t } from "../i18n";
import { TopBar } from "../shell/TopBar";
import { keepInView } from "../ui/keepInView";
import { useTitle } from "../ui/useTitle";
import { Appearance } from "./Appearance";
import { Approvals } from "./Approvals";
import { Forges } from "./Forges";
import { McpServers } from "./McpServers";
import { Models } from "./Models";
import { Sandbox } from "./Sandbox";
import { Secrets } from "./Secrets";
import "./settings.css";
import { Skills } from "./Skills";

const SECTIONS = [
  ["models", Models],
  ["sandbox", Sandbox],
  ["approvals", Approvals],
  ["secrets", Secrets],
  ["forges", Forges],
  ["mcp", McpServers],
  ["skills", Skills],
  ["appearance", Appearance],
] as const;

export default function Settings({ section }: { section?: string }): ReactNode {
  const [shown, Section] = SECTIONS.find(([name]) => name === section) ?? SECTIONS[0];
  useTitle(t.settings.title);
  return (
    <>
      <TopBar>
        <h1>{t.settings.title}</h1>
      </TopBar>
      <nav className="tabs" aria-label={t.settings.title}>
        {SECTIONS.map(([name]) => (
          <Link
            key={name}
            href={`/settings/${name}`}
            aria-current={name === shown && "page"}
            ref={name === shown ? keepInView : undefined}
          >
            {t[name].title}
          </Link>
        ))}
      </nav>
      <div className="page" tabIndex={0}>
        <div className="settings stack">
          <div>
            <h2>{t[shown].title}</h2>
            <p className="muted">{t[shown].about}</p>
          </div>
          <Section />
        </div>
      </div>
    </>
  );
}
