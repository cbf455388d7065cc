import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { t } from "../i18n";
import { meQuery } from "../team/account";
import { Sections } from "../ui/Sections";
import { Loading } from "../ui/states";
import { Account } from "./Account";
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
  ["account", Account],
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
  const { data, isPending } = useQuery(meQuery);
  const role = data?.account?.role;
  const offered = SECTIONS.filter(([name]) => (name === "account" ? role : role !== "viewer" || name === "appearance"));
  const sections = offered.map(([name, Body]) => ({ name, words: t[name], Body }));
  return isPending ? (
    <Loading />
  ) : (
    <Sections title={t.settings.title} path="/settings" sections={sections} chosen={section} />
  );
}
