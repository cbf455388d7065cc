import type { ReactNode } from "react";
import { t } from "../i18n";
import "../settings/settings.css";
import { Sections } from "../ui/Sections";
import { Audit } from "./Audit";
import { People } from "./People";
import { Policy } from "./Policy";
import { Usage } from "./Usage";

const SECTIONS = [
  ["people", People],
  ["policy", Policy],
  ["usage", Usage],
  ["audit", Audit],
] as const;

export default function Organisation({ section }: { section?: string }): ReactNode {
  const sections = SECTIONS.map(([name, Body]) => ({ name, words: t[name], Body }));
  return <Sections title={t.organisation.title} path="/organisation" sections={sections} chosen={section} />;
}
