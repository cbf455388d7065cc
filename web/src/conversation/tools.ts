// How each tool's calls are named.
import {
  Bot,
  Brain,
  Code,
  Eye,
  FilePen,
  Flag,
  FlaskConical,
  Globe,
  ListChecks,
  type LucideIcon,
  MessageSquare,
  Search,
  SquareTerminal,
  Wrench,
} from "lucide-react";
import { t } from "../i18n";

const ICONS = {
  terminal: SquareTerminal,
  python: Code,
  file_editor: FilePen,
  apply_patch: FilePen,
  view: Eye,
  grep: Search,
  glob: Search,
  run_tests: FlaskConical,
  fetch: Globe,
  browser: Globe,
  task: Bot,
  task_tracker: ListChecks,
  think: Brain,
  finish: Flag,
  answer: MessageSquare,
};
const SUBJECTS = ["pattern", "path", "command", "code", "url", "description", "prompt", "thought", "text", "name"];

export function argument(all: unknown, name: string): string | undefined {
  const value = (all as Record<string, unknown> | null)?.[name];
  return typeof value === "string" ? value : undefined;
}

/** Without a tool, the model only spoke. */
export function describeTool(tool: string | null | undefined, all?: unknown): { icon: LucideIcon; title: string } {
  const name = tool === "file_editor" && argument(all, "command") === "view" ? "view" : (tool ?? "answer");
  if (name.startsWith("browser_"))
    return { icon: Globe, title: `${t.tools.browser}: ${name.slice(8).replaceAll("_", " ")}` };
  const isKnown = (name: string): name is keyof typeof ICONS => Object.hasOwn(ICONS, name);
  return isKnown(name) ? { icon: ICONS[name], title: t.tools[name] } : { icon: Wrench, title: name };
}

export function subjectOf(tool: string, all: unknown): string {
  const tasks = (all as { task_list?: unknown } | null)?.task_list;
  if (tool === "task_tracker")
    return Array.isArray(tasks)
      ? `${tasks.filter((task) => argument(task, "status") === "done").length}/${tasks.length}`
      : "";
  const subject = SUBJECTS.map((name) => argument(all, name)).find(Boolean) ?? "";
  return subject
    .trim()
    .slice(0, 300)
    .replace(/\n[^]*/, " …");
}
